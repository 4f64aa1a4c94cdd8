# Cordon itself, for CI runners. docs/ci.md says how to run it.
#
# It builds without a network from any Debian-based image that has Git, if the checkout has been set up on Linux
# ("npm run build"): the dependencies then come from node_modules, and a Node that the base lacks from .tools.
ARG CORDON_BASE_IMAGE=node:24-bookworm-slim

FROM ${CORDON_BASE_IMAGE} AS build
ENV PATH=/opt/node/bin:$PATH
WORKDIR /source
COPY . .
RUN set -eu; \
    if node --version 2>/dev/null | grep -q '^v24'; then mkdir /opt/node; \
    elif [ -x .tools/bin/node ]; then mv .tools /opt/node; \
    else echo 'Neither the base image nor .tools has Node 24.' >&2; exit 1; fi; \
    node --no-node-snapshot -e 'require("isolated-vm"); require("esbuild").transformSync("")' 2>/dev/null || npm ci; \
    node scripts/build.ts; \
    mkdir /opt/cordon; \
    cp -r --parents --target-directory /opt/cordon package.json $(node -p 'require("./package.json").files.join(" ")') \
      $(node -p 'const { packages } = require("./package-lock.json"); \
        Object.keys(packages).filter((path) => !packages[path].dev && fs.existsSync(path)).join(" ")'); \
    find /opt/cordon -path '*/prebuilds/*' -prune ! -name "linux-$(node -p process.arch)" -exec rm -r {} +; \
    chmod -R a+rX,go-w /opt/cordon /opt/node

FROM ${CORDON_BASE_IMAGE}
# /var/lib/cordon is open to all so that the image also runs as the workspace's owner. Cordon's home in it is private.
RUN set -eu; \
    packages='bash ca-certificates curl git'; \
    dpkg -s $packages >/dev/null 2>&1 || { \
      apt-get update; \
      DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends $packages; \
      rm -rf /var/lib/apt/lists/*; \
    }; \
    getent passwd 1000 >/dev/null || echo 'cordon:x:1000:1000::/home/cordon:/bin/bash' >>/etc/passwd; \
    getent group 1000 >/dev/null || echo 'cordon:x:1000:' >>/etc/group; \
    install -d -m 1777 /var/lib/cordon; \
    install -d -o 1000 -g 1000 /workspace /home/cordon; \
    ln -s /opt/cordon/bin/cordon.js /usr/local/bin/cordon
COPY --from=build /opt/node /opt/node
COPY --from=build /opt/cordon /opt/cordon
ENV PATH=/opt/node/bin:$PATH CORDON_HOME=/var/lib/cordon/home
USER 1000:1000
WORKDIR /workspace
ENTRYPOINT ["cordon"]
CMD ["--help"]
