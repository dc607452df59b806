# From the project's root:  docker build -f deploy/Dockerfile -t meshplan:0.1.0 .
FROM debian:12-slim AS build
WORKDIR /src
COPY deploy/packages deploy/packages
RUN deploy/packages/install build.txt dpkg-dev file nodejs npm ca-certificates
COPY . .
RUN MESHPLAN_WEB=ON deploy/quickstart --version && cmake --build build --target package

FROM debian:12-slim
COPY --from=build /src/build/meshplan_*.deb /tmp/
RUN apt-get update \
    && apt-get install --yes --no-install-recommends /tmp/meshplan_*.deb ca-certificates \
    && rm -rf /tmp/meshplan_*.deb /var/lib/apt/lists/*
USER 65532:65532
# On this address the server starts only with TLS and a way to know its clients, or with --insecure.
ENV MESHPLAN_SERVER_LISTEN=0.0.0.0:50051 MESHPLAN_SERVER_LOG_FORMAT=json
EXPOSE 50051
ENTRYPOINT ["meshplan-server"]
