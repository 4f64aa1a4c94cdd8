#!/usr/bin/env bash
# The linter, the type checker and the direction of imports. All three run, so that one run shows every problem.
set -uo pipefail
cd "$(dirname "$0")/.." || exit

failed=()
check() {
  echo "check: $*"
  "node_modules/.bin/$1" "${@:2}" || failed+=("$1")
}

check eslint --max-warnings 0 .
check tsc
check tsc --project plugins/web/client
check depcruise kernel sdk policies isolates host plugins

if [ ${#failed[@]} -gt 0 ]; then
  echo "check: failed: ${failed[*]}" >&2
  exit 1
fi
