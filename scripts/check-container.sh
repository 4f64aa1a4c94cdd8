#!/usr/bin/env bash
# Builds the Dockerfile without a network on the tests' engine, and runs checks inside the image: in a stock container,
# and in one that has the engine's socket. Needs root, and the variables that scripts/private-docker.sh writes.
set -euo pipefail
cd "$(dirname "$0")/.."
export DOCKER_HOST=${CORDON_TEST_DOCKER_HOST:?see scripts/private-docker.sh}
checkout=$(pwd -P)
socket=${DOCKER_HOST#unix://}
image=cordon-under-test:$$
shared=$(mktemp -d)
trap 'docker rmi "$image" >/dev/null; rm -rf "$shared"' EXIT
chown 1000:1000 "$shared"

docker image inspect "${CORDON_BASE_IMAGE:?}" >/dev/null
DOCKER_BUILDKIT=0 docker build --force-rm --network none --build-arg CORDON_BASE_IMAGE --tag "$image" .
docker images --format 'container: the image takes {{.Size}}' "$image"
docker run --rm --network none "$image" --version

# The checkout brings the test runner. The command under test is the image's own.
inside=(docker run --rm --network none --env NO_COLOR --volume "$checkout:/checkout:ro" --workdir /checkout
  --env CORDON_TEST_BIN=/opt/cordon/bin/cordon.js --entrypoint node_modules/.bin/vitest)
vitest=(run --configLoader native --no-cache --fsModuleCache=false --reporter verbose --hideSkippedTests)
slow=("${vitest[@]}" --config tests/slow/vitest.config.ts --root .)

"${inside[@]}" --env CORDON_TEST_LANDLOCK=1 "$image" "${vitest[@]}" host/sandbox/conformance.test.ts host/sandbox/landlock.test.ts
"${inside[@]}" "$image" "${slow[@]}" stock-container
"${inside[@]}" --volume "$socket:/run/docker.sock" --group-add "$(stat -c %g "$socket")" \
  --volume "$shared:/shared" --tmpfs /hidden:mode=1777 \
  --env CORDON_TEST_DOCKER_HOST=unix:///run/docker.sock --env CORDON_BASE_IMAGE "$image" "${slow[@]}" siblings
