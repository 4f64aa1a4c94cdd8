#!/usr/bin/env bash
# Installs the committed Cordon outside the checkout, from a tarball and from a Git URL, and runs each copy.
set -euo pipefail
cd "$(dirname "$0")/.."
checkout=$(pwd -P)
scratch=$(realpath "$(mktemp -d)")
trap 'rm -rf "$scratch"' EXIT

check() {
  local consumer=$scratch/$1
  echo "package: installing from the $1"
  mkdir "$consumer"
  (cd "$consumer" && echo '{}' >package.json && npm install --no-audit --no-fund "${@:2}")
  "$consumer/node_modules/.bin/cordon" --version
  CORDON_TEST_BIN=$consumer/node_modules/cordon-harness/bin/cordon.js \
    node_modules/.bin/vitest run --config tests/slow/vitest.config.ts --root . installed
}

# From a clone, so that nothing but what is committed gets in and the checkout's own build is left alone.
git clone --quiet . "$scratch/clone"
ln -s "$checkout/node_modules" "$scratch/clone/node_modules"
(cd "$scratch/clone" && npm pack --loglevel=error --ignore-scripts=false --pack-destination "$scratch" >/dev/null)
check tarball --ignore-scripts "$scratch"/cordon-harness-*.tgz
check repository --ignore-scripts=false "git+file://$scratch/clone"
