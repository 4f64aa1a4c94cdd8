# The default sandbox: a shell, Git and curl. Cordon mounts Node and ripgrep when it starts a container.
ARG CORDON_BASE_IMAGE=debian:bookworm-slim
FROM ${CORDON_BASE_IMAGE}

# A base that has these already builds without a network.
RUN packages='bash ca-certificates curl git'; \
    dpkg -s $packages >/dev/null 2>&1 || { \
      apt-get update && \
      DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends $packages && \
      rm -rf /var/lib/apt/lists/*; \
    }
