#!/usr/bin/env bash
# Gets whatever this checkout lacks (Node 24, bubblewrap, dependencies, the build), then runs its arguments.
# It installs only into .tools, node_modules and dist, and leaves stdin and stdout to the command.
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd -P)
tools=$root/.tools
stamp=node_modules/.cordon-setup
# micromamba's shell hook makes it a function, which a script cannot see, and sets MAMBA_EXE.
micromamba=$(command -v micromamba || command -v "${MAMBA_EXE:-micromamba}" || true)
export PATH=$tools/bin:$PATH

say() { echo "setup: $*" >&2; }
fail() { say "$*"; exit 1; }

has_node() { [[ $(node --version 2>/dev/null) =~ ^v([0-9]+) ]] && ((BASH_REMATCH[1] >= 24)); }
has_bubblewrap() { [[ $(bwrap --help 2>&1) == *--disable-userns* ]]; }
# Not every Node will do: the scripts need type stripping, and isolated-vm ships binaries for some versions only.
node_fits() { node --no-node-snapshot -e 'require("isolated-vm"); assert(process.features.typescript)' 2>/dev/null; }

install_tool() {
  [ -n "$micromamba" ] || return 1
  say "installing $1 from conda-forge into .tools"
  local action=create
  if [ -d "$tools/conda-meta" ]; then action=install; fi
  "$micromamba" "$action" --quiet --yes --prefix "$tools" --override-channels --channel conda-forge "$1" && hash -r
}

install_node() {
  install_tool nodejs=24 && has_node && return
  fail "$1. Install Node 24 from https://nodejs.org (with nvm: nvm install 24), or install micromamba to have it fetched into .tools, and run this again."
}

# Building and checking need no sandbox, and a Docker engine will do for the rest, so this does not stop the command.
install_bubblewrap() {
  install_tool bubblewrap && return
  [ -n "${DOCKER_HOST:-}" ] || [ -S /var/run/docker.sock ] ||
    say "there is no sandbox. Install bubblewrap 0.8 or later (sudo apt install bubblewrap, or sudo dnf install bubblewrap), or start Docker."
}

# npm's own record is included: an install on an older Node succeeds, but leaves out isolated-vm.
fingerprint() {
  node --version
  cksum package.json package-lock.json node_modules/.package-lock.json node_modules/isolated-vm/package.json 2>&1 || true
}

install_dependencies() {
  say "installing dependencies with Node $(node --version)"
  local action=(ci)
  if [ -d node_modules ]; then action=(install --no-save); fi
  npm "${action[@]}" --include=dev --include=optional --no-audit --no-fund --loglevel=error ||
    fail "npm could not install the dependencies; see its message above."
}

set_up() {
  cd "$root"
  # Two commands at once would otherwise install over each other.
  if command -v flock >/dev/null; then exec 9<scripts/with-setup.sh && flock 9; fi

  has_node || install_node "Cordon needs Node 24 or later, and found $(node --version 2>/dev/null || echo none)"
  if [[ $OSTYPE == linux* ]]; then has_bubblewrap || install_bubblewrap; fi

  if [ "$(fingerprint)" != "$(cat "$stamp" 2>/dev/null)" ]; then
    install_dependencies
    if ! node_fits && [ ! -x "$tools/bin/node" ]; then
      install_node "Node $(node --version) cannot load isolated-vm or run TypeScript"
      install_dependencies
    fi
    node_fits || fail "isolated-vm does not load. Remove node_modules and .tools, and run this again."
    fingerprint >"$stamp"
  fi
  node scripts/build.ts --if-stale
}

(set_up) </dev/null >&2
exec "$@"
