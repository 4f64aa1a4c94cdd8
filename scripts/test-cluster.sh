#!/usr/bin/env bash
# Tests the sandboxes that work on copies, on a cluster that lasts only as long as this script.
# Run it under scripts/with-setup.sh. It needs what scripts/private-cluster.sh needs.
set -euo pipefail
cd "$(dirname "$0")/.."

cluster=$(mktemp -d /tmp/cordon-cluster.XXXXXX)
trap 'scripts/private-cluster.sh stop "$cluster" && rm -rf --one-file-system "$cluster" || true' EXIT
scripts/private-cluster.sh start "$cluster"

run() {
  scripts/private-cluster.sh run "$cluster" node_modules/.bin/vitest run --reporter verbose --hideSkippedTests \
    --testTimeout 300000 --testNamePattern "$2" "$1"
}

# Side by side, since most of their time goes in waiting for containers.
lanes=()
run host/sandbox/conformance.test.ts '\(kubernetes\)\W+(files|stream)' & lanes+=($!)
run host/sandbox/conformance.test.ts '\(kubernetes\)(?!\W+(files|stream))' & lanes+=($!)
run host/sandbox/conformance.test.ts '\(docker-remote\)' & lanes+=($!)
run tests/kubernetes.test.ts '^(?!alone)' & lanes+=($!)
status=0
for lane in "${lanes[@]}"; do wait "$lane" || status=1; done
run tests/kubernetes.test.ts '^alone' || status=1
exit $status
