# The namespace in which sandboxes run, and the account that may start them. Keep nothing else in this namespace:
# whoever can create a pod in it can read its secrets.
apiVersion: v1
kind: Namespace
metadata:
  name: cordon-sandboxes
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: deny-all
  namespace: cordon-sandboxes
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
---
# Where Cordon itself runs, if it runs in the cluster. The model's key belongs here.
apiVersion: v1
kind: Namespace
metadata:
  name: cordon
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: cordon
  namespace: cordon
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: cordon
  namespace: cordon-sandboxes
rules:
  - apiGroups: ['']
    resources: [pods]
    verbs: [create, get, list, delete]
  - apiGroups: ['']
    resources: [pods/attach]
    verbs: [create, get]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: cordon
  namespace: cordon-sandboxes
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: cordon
subjects:
  - kind: ServiceAccount
    name: cordon
    namespace: cordon
