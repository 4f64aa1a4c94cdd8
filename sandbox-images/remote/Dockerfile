# A sandbox where Cordon cannot mount its own Node, on another machine or under macOS: Linux Node, the runner's native
# packages and ripgrep. The runner's JavaScript is sent with the workspace, so it always matches Cordon's.
ARG CORDON_BASE_IMAGE=node:24-bookworm-slim
FROM ${CORDON_BASE_IMAGE}
USER root

# A base that has these already builds without a network.
RUN packages='bash ca-certificates curl git'; \
    dpkg -s $packages >/dev/null 2>&1 || { \
      apt-get update && \
      DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends $packages && \
      rm -rf /var/lib/apt/lists/*; \
    }

# Node looks in /node_modules last, wherever the runner is put. Without the root/ that build.sh can add, Node comes from
# the base and the packages from npm. COPY needs one file that exists.
COPY Dockerfile root* /
ARG PACKAGES='isolated-vm@7.0.2 node-pty@1.2.0-beta.19 @vscode/ripgrep@1.18.0'
RUN { [ -d /node_modules ] || npm install --prefix / --no-save --ignore-scripts $PACKAGES; } && \
    ln -sf /node_modules/@vscode/ripgrep-linux-*/bin/rg /usr/local/bin/rg && \
    node --no-node-snapshot -e "require('isolated-vm'); require('node-pty')" && rg --version && \
    install -d -m 1777 /volume

USER 65534:65534
CMD ["sleep", "infinity"]
