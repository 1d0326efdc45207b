# Triton, for a GPU or, with --device cpu, without one.
# From the checkout: docker build -f build/Dockerfile -t pockmark .
# docs/gpu.md lists what this assumes of NVIDIA's image. The build checks each assumption.
ARG TRITON_TAG=26.08-py3
FROM nvcr.io/nvidia/tritonserver:${TRITON_TAG}

SHELL ["/bin/bash", "-o", "pipefail", "-c"]

RUN test -d /opt/tritonserver/backends/python \
    && test -d /opt/tritonserver/backends/tensorrt \
    && test "$(id -u triton-server)" = 1000 \
    && test "${CUDA_VERSION%%.*}" = 13 \
    && test -n "${TRT_VERSION}" \
    && test -f /usr/local/cuda/include/cuda.h \
    && ldconfig -p | grep libnvonnxparser

# pycuda is compiled here. The environment is of the image's own Python, which Triton's stub links.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install -y --no-install-recommends g++ make python3-dev python3-venv \
    && rm -rf /var/lib/apt/lists/* \
    && python3 -m venv /opt/pockmark
ENV PATH=/opt/pockmark/bin:${PATH}

# Only TensorRT's bindings are installed, so engines are built by the libraries that will load them.
WORKDIR /src
COPY . .
RUN pip install --no-cache-dir "uv>=0.14,<0.15" \
    && uv export --frozen --no-dev --no-hashes --no-emit-project --extra server > /tmp/locked.txt \
    && LIBRARY_PATH=/usr/local/cuda/lib64/stubs pip install --no-cache-dir \
        --constraint /tmp/locked.txt . "nvidia-dali-cuda130==2.4.*" "pycuda==2026.1" \
        "tensorrt-cu13-bindings==${TRT_VERSION}" \
    && python -c "import numpy, tensorrt_bindings; assert numpy.__version__ < '2'" \
    && install -d -o triton-server -g triton-server /cache

# Engines are built at the first start, on the GPU that will run them, and kept in this volume.
ENV POCKMARK_CACHE=/cache CUDA_CACHE_PATH=/cache/cuda
VOLUME /cache
USER 1000:1000
EXPOSE 8001

HEALTHCHECK --start-period=20m CMD ["python", "-c", "import socket; socket.create_connection(('127.0.0.1', 8001), 5)"]
# NVIDIA's entry point sets up the driver's compatibility libraries, then runs its arguments.
ENTRYPOINT ["/opt/nvidia/nvidia_entrypoint.sh", "pockmark", "serve", "--device", "cuda", "--host", "0.0.0.0"]
CMD ["--model", "weevil-synthetic", "--model", "leaf-spot"]
