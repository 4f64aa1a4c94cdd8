# A sandbox on another machine, where Cordon cannot mount its own Node: Linux Node, the runner's native packages and
# ripgrep. Build it with build.sh. The runner's JavaScript is sent with the workspace, so it always matches Cordon's.
ARG CORDON_BASE_IMAGE=node:24-bookworm-slim
FROM ${CORDON_BASE_IMAGE}

# A base that has these already builds without a network.
RUN packages='bash ca-certificates curl git'; \
    dpkg -s $packages >/dev/null 2>&1 || { \
      apt-get update && \
      DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends $packages && \
      rm -rf /var/lib/apt/lists/*; \
    }

# Node looks in /node_modules last, wherever the runner is put. What the context lacks comes from the base and from npm.
COPY root/ /
ARG PACKAGES
RUN { [ -d /node_modules ] || npm install --prefix / --no-save --ignore-scripts $PACKAGES; } && \
    ln -sf /node_modules/@vscode/ripgrep-linux-*/bin/rg /usr/local/bin/rg && \
    node --no-node-snapshot -e "require('isolated-vm'); require('node-pty')" && rg --version && \
    mkdir -m 1777 /volume

USER 65534:65534
CMD ["sleep", "infinity"]
