# Fans tasks out: each index runs one task, with a sandbox pod of its own, and prints its events to its log.
# Apply sandboxes.yml first, put your own two images below, and store the key:
#   kubectl -n cordon create secret generic model --from-literal=DEEPSEEK_API_KEY=...
apiVersion: v1
kind: ConfigMap
metadata:
  name: tasks
  namespace: cordon
data:
  '0': Write a function that parses ISO 8601 durations, with tests, and run them.
  '1': Write a function that compares semantic versions, with tests, and run them.
  '2': Write a function that wraps text to a width, with tests, and run them.
---
apiVersion: batch/v1
kind: Job
metadata:
  name: tasks
  namespace: cordon
spec:
  completionMode: Indexed
  completions: 3
  parallelism: 3
  backoffLimitPerIndex: 1
  ttlSecondsAfterFinished: 86400
  template:
    spec:
      serviceAccountName: cordon
      restartPolicy: Never
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        seccompProfile: { type: RuntimeDefault }
      # Add an init container that clones your repository into /work/project, and keep the results on a volume of yours.
      containers:
        - name: cordon
          image: registry.example/cordon:0.1.0
          command: [sh, -c]
          args:
            - >-
              mkdir -p /work/project &&
              exec cordon run --json --policy ci --timeout 1800 --workspace /work/project
              --sandbox kubernetes --image "$SANDBOX_IMAGE" < "/tasks/$JOB_COMPLETION_INDEX"
          env:
            - { name: SANDBOX_IMAGE, value: 'registry.example/cordon-sandbox:0.1.0' }
            - { name: CORDON_HOME, value: /work/state }
          envFrom:
            - secretRef: { name: model }
          resources:
            requests: { cpu: 250m, memory: 512Mi }
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: work, mountPath: /work }
            - { name: tasks, mountPath: /tasks }
      volumes:
        - { name: work, emptyDir: {} }
        - { name: tasks, configMap: { name: tasks } }
