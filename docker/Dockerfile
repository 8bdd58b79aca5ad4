# From the repository's root: docker build -f docker/Dockerfile --target cpu -t nnlm:cpu .
# The `cuda` target needs only NVIDIA's driver on the host: PyTorch's wheels bring the rest.

# Any Debian 12 whose `python` is 3.14 or later, with its venv module.
ARG BASE=python:3.14-slim-bookworm

FROM ${BASE} AS base
# Debian keeps no older version of a package, so a pin would break at its next security update.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends openjdk-17-jre-headless procps \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 nnlm \
    && install --directory --owner nnlm /output /home/nnlm/.prefect
ENV PATH=/opt/nnlm/bin:$PATH \
    SPARK_CONF_DIR=/etc/spark \
    NUMBA_CACHE_DIR=/home/nnlm/.cache/numba
WORKDIR /home/nnlm
CMD ["nnlm", "--help"]

FROM base AS source
RUN python -m venv /opt/uv \
    && /opt/uv/bin/pip install --no-cache-dir uv==0.14.0 \
    && python -m venv /opt/nnlm
WORKDIR /source
COPY . .
ENV VIRTUAL_ENV=/opt/nnlm UV_NO_CACHE=1 UV_COMPILE_BYTECODE=1 UV_CONSTRAINT=constraints.txt

FROM source AS cuda-libraries
RUN /opt/uv/bin/uv pip install .

FROM source AS cpu-libraries
# Where PyTorch's CPU build comes from: its own index, or such as --find-links=FOLDER.
ARG TORCH_SOURCE=--torch-backend=cpu
RUN /opt/uv/bin/uv pip install "$TORCH_SOURCE" .

FROM base AS cuda
COPY --from=cuda-libraries /opt/nnlm /opt/nnlm
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER 1000

FROM base AS cpu
COPY --from=cpu-libraries /opt/nnlm /opt/nnlm
USER 1000
