#!/usr/bin/env bash
# A Docker engine for tests that keeps all of its state in DIR and leaves the machine's network alone.
#
#   scripts/private-docker.sh start DIR    starts it, and writes DIR/env for the tests to source
#   scripts/private-docker.sh stop DIR
#
# Needs root, dockerd and mmdebstrap. The base image is made from Debian's packages, so no image registry is needed.
set -euo pipefail

base_image=cordon-test-base:bookworm-python
base_archive=${XDG_CACHE_HOME:-$HOME/.cache}/cordon/test-base-bookworm-python.tar

say() { echo "private-docker: $*" >&2; }
fail() { say "$*"; exit 1; }
engine() { docker --host "unix://$dir/docker.sock" "$@"; }
running() { [ -s "$dir/pid" ] && grep -qsF -- "$dir/pid" "/proc/$(cat "$dir/pid")/cmdline"; }

start_engine() {
  say "starting an engine in $dir"
  echo '{}' >"$dir/daemon.json"
  # An engine without a bridge deletes docker0, so beside another engine this one gets a network namespace of its own.
  local apart=()
  if grep -q '^ *docker0:' /proc/net/dev; then apart=(unshare --net); fi
  setsid "${apart[@]}" dockerd --config-file "$dir/daemon.json" --host "unix://$dir/docker.sock" \
    --data-root "$dir/data" --exec-root "$dir/exec" --pidfile "$dir/pid" \
    --iptables=false --ip6tables=false --ip-forward=false --ip-masq=false --bridge=none \
    </dev/null >"$dir/log" 2>&1 &
  for _ in $(seq 300); do
    if engine version >/dev/null 2>&1; then return; fi
    sleep 0.2
  done
  tail -n 20 "$dir/log" >&2
  fail "the engine did not start; its log is $dir/log"
}

import_base_image() {
  if [ ! -s "$base_archive" ]; then
    say "making a Debian base image (up to two minutes; kept in $base_archive)"
    mkdir -p "$(dirname "$base_archive")"
    # The machine's own package sources and settings, so that a mirror or a proxy is honoured.
    local sources=() options=() file
    for file in /etc/apt/sources.list /etc/apt/sources.list.d/debian.sources; do
      if [ -s "$file" ] && grep -q bookworm "$file"; then sources+=("$file"); fi
    done
    for file in /etc/apt/apt.conf.d/*; do
      if grep -qs '^Acquire::' "$file"; then options+=("--aptopt=$file"); fi
    done
    mmdebstrap --quiet --variant=essential --include=git,curl,ca-certificates,less,python3-venv --format=tar "${options[@]}" \
      bookworm "$base_archive.partial" "${sources[@]}"
    mv "$base_archive.partial" "$base_archive"
  fi
  engine import "$base_archive" "$base_image" >/dev/null
}

start() {
  [ "$(id -u)" = 0 ] || fail "a private engine needs root"
  for program in dockerd docker mmdebstrap; do
    command -v "$program" >/dev/null || fail "$program is missing: apt-get install docker.io mmdebstrap"
  done
  running || start_engine
  engine image inspect "$base_image" >/dev/null 2>&1 || import_base_image
  printf 'export CORDON_TEST_DOCKER_HOST=%q\nexport CORDON_BASE_IMAGE=%q\n' \
    "unix://$dir/docker.sock" "$base_image" >"$dir/env"
  say "ready; to use it in tests: . $dir/env"
}

stop() {
  running || return 0
  kill "$(cat "$dir/pid")"
  for _ in $(seq 150); do
    if ! running; then say "stopped"; return; fi
    sleep 0.2
  done
  fail "the engine is still running; its log is $dir/log"
}

case "$#:${1:-}" in
  2:start | 2:stop)
    mkdir -p "$2"
    dir=$(cd "$2" && pwd -P)
    "$1"
    ;;
  *)
    echo "usage: $0 start|stop DIR" >&2
    exit 2
    ;;
esac
