# One image for the command, the server, Dask's scheduler and its workers. See docs/cluster.md.
FROM debian:trixie-slim AS base
RUN apt-get update \
    && apt-get install -y --no-install-recommends python3 ca-certificates \
    && rm -rf /var/lib/apt/lists/*

FROM base AS build
RUN apt-get update \
    && apt-get install -y --no-install-recommends python3-pip npm \
    && pip install --break-system-packages uv
COPY . /source
RUN UV_PROJECT_ENVIRONMENT=/opt/headwater uv sync --directory /source --locked --no-dev --no-editable --all-extras

FROM base
COPY --from=build /opt/headwater /opt/headwater
ENV PATH=/opt/headwater/bin:$PATH HOME=/tmp
USER nobody
WORKDIR /workspace
CMD ["headwater", "--help"]
