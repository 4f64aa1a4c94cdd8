#!/usr/bin/env bash
# A single-node Kubernetes cluster for tests. It lives in namespaces and cgroups of its own, keeps its state in DIR,
# and leaves the machine's network and kernel settings alone.
#
#   scripts/private-cluster.sh start DIR
#   scripts/private-cluster.sh run DIR COMMAND...    runs it in the cluster's network, with the tests' variables set
#   scripts/private-cluster.sh stop DIR
#
# Needs root, micromamba, Debian's containerd, containernetworking-plugins, iproute2 and openssl, and the variables of
# scripts/private-docker.sh, whose engine builds the image. No image registry is needed.
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd -P)
tools=${CORDON_CLUSTER_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/cordon/kubernetes-1.34}
image=cordon.test/sandbox:remote
address=10.87.0.1
pods=10.88.0.0/24

say() { echo "private-cluster: $*" >&2; }
fail() { say "$*"; exit 1; }
running() { [ -s "$dir/pid" ] && grep -qsF -- "$dir" "/proc/$(cat "$dir/pid")/cmdline"; }
in_network() { nsenter --net="/proc/$(cat "$dir/pid")/ns/net" "$@"; }
admin() { in_network "$tools/bin/kubectl" --kubeconfig "$dir/admin.yml" --cache-dir "$dir/cache" "$@"; }

await() {
  local deadline=$((SECONDS + 240))
  until "${@:2}" >/dev/null 2>&1; do
    if [ $SECONDS -gt $deadline ] || { [ -s "$dir/pid" ] && ! running; }; then
      tail -n 8 "$dir"/*.log >&2
      fail "$1 did not start; the logs are in $dir"
    fi
    sleep 1
  done
}

kubeconfig() {
  cat <<END
apiVersion: v1
kind: Config
current-context: test
clusters: [{ name: test, cluster: { server: 'https://$address:6443', certificate-authority-data: $(base64 -w0 "$dir/cluster.crt") } }]
users: [{ name: test, user: { $1 } }]
contexts: [{ name: test, context: { cluster: test, user: test } }]
END
}

configure() {
  # One certificate is the authority, the servers' and the administrator's.
  openssl req -x509 -newkey rsa:2048 -nodes -days 7 -subj /O=system:masters/CN=admin \
    -addext "subjectAltName=IP:$address" -keyout "$dir/cluster.key" -out "$dir/cluster.crt" 2>/dev/null
  kubeconfig "client-certificate: '$dir/cluster.crt', client-key: '$dir/cluster.key'" >"$dir/admin.yml"
  mkdir -p "$dir/cni"
  cat >"$dir/cni/pods.conflist" <<END
{ "cniVersion": "0.4.0", "name": "pods", "plugins": [
  { "type": "ptp", "ipam": { "type": "host-local", "subnet": "$pods", "routes": [{ "dst": "0.0.0.0/0" }] } }] }
END
  cat >"$dir/containerd.toml" <<END
version = 2
root = "$dir/containerd"
grpc.address = "$dir/containerd.sock"
[plugins."io.containerd.internal.v1.opt"]
path = "$dir/opt"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "$image"
restrict_oom_score_adj = true
disable_apparmor = true
cni = { bin_dir = "/usr/lib/cni", conf_dir = "$dir/cni" }
END
  cat >"$dir/kubelet.yml" <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix://$dir/containerd.sock
authentication: { x509: { clientCAFile: '$dir/cluster.crt' }, webhook: { enabled: false } }
authorization: { mode: AlwaysAllow }
cgroupDriver: cgroupfs
failSwapOn: false
makeIPTablesUtilChains: false
resolvConf: ''
imageGCHighThresholdPercent: 100
evictionHard: { memory.available: 1Mi }
singleProcessOOMKill: true
oomScoreAdj: $(cat /proc/self/oom_score_adj)
volumePluginDir: $dir/volume-plugins
END
}

# Makes a cgroup below this process's own in every hierarchy, and moves into it.
join_cgroups() {
  local controllers path mount group file
  while IFS=: read -r _ controllers path; do
    if [ -n "$controllers" ]; then
      mount=$(findmnt -nf -t cgroup -O "$controllers" -o TARGET) || continue
    else
      mount=$(findmnt -nf -t cgroup2 -o TARGET) || continue
    fi
    group=$mount${path%/}/$(basename "$dir")
    mkdir -p "$group"
    echo "$group" >>"$dir/cgroups"
    if [ "$controllers" = cpuset ]; then
      for file in cpuset.cpus cpuset.mems; do cat "$group/../$file" >"$group/$file"; done
    fi
    # By default the whole cluster would get as much of a busy machine as one process does. It has about ten.
    if [ -e "$group/cpu.shares" ]; then echo 10240 >"$group/cpu.shares"; fi
    echo $BASHPID >"$group/cgroup.procs"
  done <<<"$(cat /proc/self/cgroup)"
}

isolate() {
  local mounts target type options setting
  mounts=$(findmnt -rn -t cgroup,cgroup2 -o TARGET,FSTYPE,FS-OPTIONS)
  while read -r target type options; do
    umount "$target"
    mount -t "$type" -o "$options" "$type" "$target"
  done <<<"$mounts"
  for target in /run /var/lib /var/log; do mount -t tmpfs tmpfs "$target"; done

  # The kubelet sees the settings that it wants, and can write only those of this network namespace.
  mount --bind /proc/sys/net /proc/sys/net
  mount --rbind /proc/sys /proc/sys
  mount -o remount,bind,ro /proc/sys
  for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
    kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
    target=/run/$(basename "${setting%=*}")
    echo "${setting#*=}" >"$target"
    mount --bind "$target" "/proc/sys/${setting%=*}"
  done
  mount --make-rshared /

  hostname node
  ip link set lo up
  ip link add node type bridge
  ip address add "$address/24" dev node
  ip link set node up
  # Nothing here enforces a NetworkPolicy. This rule has the effect of the one that denies all.
  ip rule add to "$pods" blackhole
}

# Process 1 of the cluster's namespaces: when it ends, so does everything else.
node() {
  isolate
  daemon() { "${@:2}" >"$dir/$1.log" 2>&1 & }
  local crt=$dir/cluster.crt key=$dir/cluster.key config=--kubeconfig=$dir/admin.yml
  daemon containerd containerd --config "$dir/containerd.toml"
  daemon etcd "$tools/bin/etcd" --data-dir /var/lib/etcd --log-level warn
  daemon apiserver "$tools/bin/kube-apiserver" --etcd-servers=http://127.0.0.1:2379 --advertise-address="$address" \
    --tls-cert-file="$crt" --tls-private-key-file="$key" --client-ca-file="$crt" --authorization-mode=RBAC \
    --kubelet-client-certificate="$crt" --kubelet-client-key="$key" --kubelet-preferred-address-types=InternalIP \
    --service-account-key-file="$key" --service-account-signing-key-file="$key" --service-account-issuer=test \
    --service-cluster-ip-range=10.89.0.0/24 --endpoint-reconciler-type=none
  until [ -e "$dir/ready" ]; do sleep 0.5; done
  daemon scheduler "$tools/bin/kube-scheduler" "$config" --leader-elect=false --secure-port=0
  daemon controllers "$tools/bin/kube-controller-manager" "$config" --leader-elect=false --secure-port=0 \
    --root-ca-file="$crt" --controllers=serviceaccount,nodelifecycle,job,root-ca-cert-publisher
  daemon kubelet "$tools/bin/kubelet" "$config" --config="$dir/kubelet.yml" --root-dir="$dir/kubelet" --node-ip="$address"
  wait
}

start() {
  [ "$(id -u)" = 0 ] || fail "a private cluster needs root"
  running && fail "a cluster is running in $dir already"
  export DOCKER_HOST=${CORDON_TEST_DOCKER_HOST:?start scripts/private-docker.sh and source its env}
  if [ ! -x "$tools/bin/kubelet" ]; then
    say "installing Kubernetes in $tools"
    "${MAMBA_EXE:-micromamba}" create -y -q -p "$tools" --override-channels -c conda-forge kubernetes-{server,node,client}=1.34 etcd
  fi
  chmod 700 "$dir"
  rm -f "$dir/pid" "$dir/ready"
  configure
  say "starting a cluster in $dir"
  (
    join_cgroups
    echo $BASHPID >"$dir/pid"
    exec setsid unshare --net --mount --uts --ipc --cgroup --pid --kill-child --mount-proc "$0" node "$dir"
  ) </dev/null >"$dir/node.log" 2>&1 &
  "$root/sandbox-images/remote/build.sh" "$image" --quiet --network none >/dev/null
  await containerd test -S "$dir/containerd.sock"
  docker save "$image" | ctr --address "$dir/containerd.sock" -n k8s.io images import --no-unpack - >/dev/null
  await "the API server" admin get --raw /readyz
  touch "$dir/ready"
  admin apply -f "$root/examples/kubernetes/sandboxes.yml" >/dev/null
  # The tests get no more than the shipped manifests give.
  kubeconfig "token: $(admin -n cordon create token cordon --duration 24h)" >"$dir/cordon.yml"
  await "the node" admin wait --for=condition=Ready node/node --timeout=5s
  await "the controllers" admin -n cordon-sandboxes get serviceaccount default
  say "ready"
}

run() {
  running || fail "no cluster is running in $dir"
  in_network env CORDON_TEST_KUBECONFIG="$dir/cordon.yml" CORDON_TEST_ADMIN_KUBECONFIG="$dir/admin.yml" \
    CORDON_TEST_KUBECTL="$tools/bin/kubectl" CORDON_TEST_REMOTE_IMAGE="$image" "$@"
}

stop() {
  if running; then kill -KILL "$(cat "$dir/pid")"; fi
  [ -s "$dir/cgroups" ] || return 0
  local group
  for _ in $(seq 150); do
    local left=
    while read -r group; do
      if [ -d "$group" ]; then find "$group" -depth -type d -delete 2>/dev/null || left=$group; fi
    done <"$dir/cgroups"
    if [ -z "$left" ]; then
      rm -rf --one-file-system "$dir"/{cgroups,pid,kubelet,containerd,containerd.sock}
      say "stopped"
      return
    fi
    sleep 0.2
  done
  fail "processes are still running in $left"
}

case "$#:${1:-}" in
  2:start | 2:stop | 2:node | *:run)
    mkdir -p "$2"
    dir=$(cd "$2" && pwd -P)
    "$1" "${@:3}"
    ;;
  *)
    echo "usage: $0 start|stop DIR, or $0 run DIR COMMAND..." >&2
    exit 2
    ;;
esac
