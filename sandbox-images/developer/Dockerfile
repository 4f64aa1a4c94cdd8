# The base image's tools, plus a C and C++ toolchain, Python and everyday utilities. Choose it with --image developer.
ARG CORDON_BASE_IMAGE=debian:bookworm-slim
FROM ${CORDON_BASE_IMAGE}

# A base that has these already builds without a network.
RUN packages='bash build-essential ca-certificates curl file git jq less patch pkg-config procps \
      python3 python3-dev python3-pip python3-venv unzip xz-utils zip'; \
    dpkg -s $packages >/dev/null 2>&1 || { \
      apt-get update && \
      DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends $packages && \
      rm -rf /var/lib/apt/lists/*; \
    }
