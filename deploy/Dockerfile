# One image for MLflow, Prefect, the worker and the review app. Build it from the repository's root.
FROM python:3.14-slim-bookworm

# LightGBM needs OpenMP, and PyTensor a C++ compiler.
RUN apt-get update \
 && apt-get install --yes --no-install-recommends g++ libgomp1 \
 && rm -rf /var/lib/apt/lists/*

COPY pyproject.toml constraints.txt README.md LICENSE /src/
COPY audits /src/audits
COPY expectations /src/expectations
COPY flows /src/flows
COPY riskmodels /src/riskmodels
RUN pip install --no-cache-dir --constraint /src/constraints.txt "/src[dask]" && rm -rf /src

RUN useradd --uid 10001 --create-home riskscope \
 && install --directory --owner riskscope --mode 700 /var/lib/riskscope
USER 10001
WORKDIR /var/lib/riskscope
ENV RISKSCOPE_WORKSPACE=/var/lib/riskscope
CMD ["riskscope", "--help"]
