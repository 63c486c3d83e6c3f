# One image for every process. From the repository's root: docker build -f deploy/Dockerfile -t toolfleet:local .

# Debian or Ubuntu with Python 3.11 or newer. Tools run on a copy of this Python.
ARG PYTHON_IMAGE=python:3.11-slim

FROM ${PYTHON_IMAGE} AS build
ENV UV_NO_CACHE=1 UV_COMPILE_BYTECODE=1 VIRTUAL_ENV=/opt/toolfleet
WORKDIR /source
# The libraries first, at the versions that the tests ran on, so that a change of code does not install them again.
COPY pyproject.toml requirements-dev.txt ./
RUN python3 -m pip install --no-cache-dir --constraint requirements-dev.txt uv \
    && python3 -m venv --without-pip /opt/toolfleet \
    && uv pip install --constraint requirements-dev.txt --requirement pyproject.toml
COPY . .
RUN uv pip install --no-deps .

FROM ${PYTHON_IMAGE}
# git fetches tool packages when a project is deployed from this image.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends git \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home toolfleet
COPY --from=build /opt/toolfleet /opt/toolfleet
COPY deploy/first_start.py /opt/toolfleet/
ENV PATH=/opt/toolfleet/bin:$PATH
USER 10001
WORKDIR /home/toolfleet
CMD ["toolfleet", "--help"]
