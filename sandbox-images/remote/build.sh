#!/usr/bin/env bash
# Builds the image for the kubernetes and docker-remote sandboxes: build.sh TAG [OPTIONS OF docker build]
#
# With CORDON_BASE_IMAGE on Linux, this machine's Node and packages are copied in and no network is needed.
# Otherwise they come from Node's own image and from npm.
set -euo pipefail
tag=${1:?usage: build.sh TAG [OPTIONS OF docker build]}
here=$(cd "$(dirname "$0")" && pwd -P)
context=$(mktemp -d)
trap 'rm -rf "$context"' EXIT
cp "$here/Dockerfile" "$context"
cd "$here/../.."

if [ -n "${CORDON_BASE_IMAGE:-}" ] && [ "$(uname)" = Linux ]; then
  umask 022
  target=$context/root/usr/local
  node=$(node -p process.execPath)
  prefix=$(dirname "$(dirname "$node")")
  mkdir -p "$target/bin" "$target/lib/node_modules" "$context/root/node_modules/@vscode"
  cp "$node" "$target/bin/node"
  cp -R "$prefix/lib/node_modules/npm" "$target/lib/node_modules"
  for program in npm npx; do ln -s "../lib/node_modules/npm/bin/$program-cli.js" "$target/bin/$program"; done
  # Some builds of Node keep their libraries beside it.
  ldd "$node" | awk -v own="$prefix/bin/../lib/" 'index($3, own) == 1 { print $3 }' | xargs -r cp -L -t "$target/lib"
  for name in isolated-vm node-gyp-build node-pty "@vscode/ripgrep-linux-$(node -p process.arch)"; do
    folder=$(node -p "require.resolve.paths('$name').map((it) => it + '/$name').find(fs.existsSync)")
    cp -RL "$folder" "$context/root/node_modules/$name"
  done
  find "$context/root" -path '*/prebuilds/*' -prune ! -name "linux-$(node -p process.arch)" -exec rm -r {} +
fi

docker build --tag "$tag" ${CORDON_BASE_IMAGE:+--build-arg CORDON_BASE_IMAGE} "${@:2}" "$context"
