#!/usr/bin/env bash
# Tests the sandboxes that work on copies, on a cluster that lasts only as long as this script.
# Needs what scripts/private-cluster.sh needs.
set -euo pipefail
cd "$(dirname "$0")/.."

cluster=$(mktemp -d /tmp/cordon-cluster.XXXXXX)
trap 'scripts/private-cluster.sh stop "$cluster" && rm -rf --one-file-system "$cluster" || true' EXIT
scripts/private-cluster.sh start "$cluster"

# One file at a time, since two tests open the cluster's network.
scripts/private-cluster.sh run "$cluster" npm test -- --no-file-parallelism --testTimeout 300000 \
  --testNamePattern '\((kubernetes|docker-remote)\)|^a cluster' host/sandbox/conformance.test.ts tests/kubernetes.test.ts
