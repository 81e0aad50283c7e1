# One image for Ray's head and workers, the MLflow server and Kubeflow's steps.
FROM python:3.11.14-slim-trixie

# DVC needs git, torch.compile needs a compiler, and some of KubeRay's health checks call wget.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends g++ git wget \
    && rm -rf /var/lib/apt/lists/*

WORKDIR /usr/src/lowlight
COPY requirements.lock ./
# pip installs PyTorch, so that its configuration chooses the build; PyTorch pins its own CUDA libraries.
ARG PIP_EXTRA_INDEX_URL
RUN pip install --no-cache-dir --constraint requirements.lock uv torch

# Without bytecode, every process that Ray starts would compile PyTorch again.
COPY pyproject.toml ./
RUN uv pip install --system --no-cache --compile-bytecode --constraint requirements.lock \
    --requirement pyproject.toml --extra server --extra kubeflow

COPY LICENSE README.md dvc.yaml params.yaml ./
COPY tune/dvc.yaml tune/
COPY models models
COPY components components
COPY pipeline pipeline
RUN uv pip install --system --no-cache --compile-bytecode --no-deps .
# The base image has no bytecode for the standard library, and our user cannot write it.
RUN python -c "import dvc.repo, mlflow, ray.train.torch, ray.tune"

RUN useradd --create-home --uid 1000 --user-group lowlight
USER 1000:1000
ENV HOME=/home/lowlight
WORKDIR /home/lowlight
# Without this file, Ray's head asks three clouds' metadata services where it is.
RUN echo "{}" > ray_bootstrap_config.yaml
CMD ["lowlight", "--help"]
