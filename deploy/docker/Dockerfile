# The images of the agent, the server and the CLI. From the root of a checkout:
#
#   docker build -f deploy/docker/Dockerfile --build-arg BASE=debian:12-slim --target agent .
#
# BASE is any image of Debian 12. It has no default, so that you choose where it is pulled from.
ARG BASE

FROM ${BASE} AS build
RUN apt-get update && apt-get install -y --no-install-recommends \
        gcc g++ libc6-dev cmake ninja-build pkg-config protobuf-c-compiler libprotobuf-c-dev \
        libuv1-dev libevent-dev libssl-dev libsqlite3-dev libpq-dev libdw-dev libelf-dev \
        libiberty-dev libzstd-dev liblzma-dev libjansson-dev libinih-dev libcurl4-openssl-dev \
        zlib1g-dev
WORKDIR /src
COPY . .
RUN cmake -B build -G Ninja -DCMAKE_BUILD_TYPE=RelWithDebInfo -DLEAKHOUND_TESTS=OFF \
    && cmake --build build
RUN for part in agent server cli; do \
        cmake --install build --strip --component $part --prefix /out/$part/usr/local || exit; \
    done

FROM ${BASE} AS base
RUN groupadd --gid 7421 leakhound \
    && useradd --uid 7421 --gid 7421 --home-dir /var/lib/leakhound --no-create-home leakhound \
    && install -d -o 7421 -g 7421 /var/lib/leakhound/server /var/lib/leakhound/cli

# It runs as root, as only root gets the capabilities to read other users' processes.
FROM base AS agent
RUN apt-get update && apt-get install -y --no-install-recommends \
        libinih1 libprotobuf-c1 libssl3 libuv1 libzstd1 \
    && rm -rf /var/lib/apt/lists/*
COPY --from=build /out/agent/ /
ENTRYPOINT ["leakhound-agent"]

FROM base AS cli
RUN apt-get update && apt-get install -y --no-install-recommends \
        libdw1 libelf1 libjansson4 liblzma5 libprotobuf-c1 libssl3 libuv1 libzstd1 zlib1g tzdata \
    && rm -rf /var/lib/apt/lists/*
COPY --from=build /out/cli/ /
USER 7421:7421
ENV LEAKHOUND_HOME=/var/lib/leakhound/cli
ENTRYPOINT ["leakhound"]

# It has the CLI too, logged in as the first operator, which is how the first token is made.
FROM base AS server
RUN apt-get update && apt-get install -y --no-install-recommends \
        libcurl4 libdw1 libelf1 libevent-2.1-7 libevent-openssl-2.1-7 libinih1 libjansson4 \
        liblzma5 libpq5 libprotobuf-c1 libsqlite3-0 libssl3 libuv1 libzstd1 zlib1g \
        ca-certificates tzdata \
    && rm -rf /var/lib/apt/lists/*
COPY --from=build /out/cli/ /
COPY --from=build /out/server/ /
USER 7421:7421
ENV LEAKHOUND_HOME=/var/lib/leakhound/server/operator
EXPOSE 7421 7422
ENTRYPOINT ["leakhound-server"]
