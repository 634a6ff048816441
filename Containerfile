ARG BASE=docker.io/library/python:3.11.18-slim-bookworm@sha256:a83ba18aef0f865b1a4a611c2cf460fe446f2795673bbb9fe43be570439e3b39
FROM ${BASE}

# cpu or cuda. The CUDA libraries come as wheels, so both variants have the same base.
ARG VARIANT=cpu
ENV PIBENCH_VARIANT=${VARIANT}
WORKDIR /opt/pibench

# The slow layer comes first and depends on the locks alone. Wheels only, so it needs no compiler.
ARG PIP_FIND_LINKS
ARG PIP_CERT
COPY lock/*.txt lock/
COPY tools/install.py tools/
RUN PIP_NO_CACHE_DIR=1 UV_NO_CACHE=1 python3 -c "from tools import install; install.dependencies()"

# .dockerignore lists what this may copy.
COPY --chown=1000:1000 . .
RUN UV_NO_CACHE=1 python3 -c "from tools import install; install.environment()" \
    && useradd --uid 1000 --no-create-home --home-dir /tmp pibench \
    && chown pibench: . lock

# Every cache goes to /tmp, the one place that any user can write to under a read-only root.
# USER answers getpass, which torch calls, for a uid that has no passwd entry.
ARG BASE
ENV PIBENCH_BUILT_ON=${BASE} \
    PATH=/opt/pibench/.nox/${VARIANT}/bin:${PATH} \
    USER=pibench \
    HOME=/tmp \
    XDG_CACHE_HOME=/tmp/.cache \
    MPLCONFIGDIR=/tmp/.cache/matplotlib \
    MYPY_CACHE_DIR=/tmp/.cache/mypy \
    RUFF_CACHE_DIR=/tmp/.cache/ruff \
    HYPOTHESIS_STORAGE_DIRECTORY=/tmp/.cache/hypothesis

USER 1000:1000
CMD ["nox"]
