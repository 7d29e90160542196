# From the top of the repository:
#   docker buildx build --file docker/Dockerfile --platform linux/amd64,linux/arm64 --tag duewheel .

FROM node:22-bookworm AS build
# This image has a C++ compiler, which arm64 needs: RocksDB's addon is prebuilt only for x64.
WORKDIR /app
COPY .npmrc package.json package-lock.json tsconfig.json ./
COPY src src
COPY schemas schemas
COPY topics topics
RUN JOBS=max npm ci --no-audit --no-fund
RUN npm prune --omit=dev --ignore-scripts --no-audit --no-fund
RUN rm -rf src node_modules/rocksdb/deps node_modules/*/build/Release/obj.target

FROM node:22-bookworm-slim
RUN apt-get update && apt-get install --yes --no-install-recommends tini && rm -rf /var/lib/apt/lists/*
COPY --from=build /app /app
RUN ln -s /app/dist/cli/main.js /usr/local/bin/duewheel
# Lets a handlers file, wherever it is mounted, import the library.
RUN mkdir /node_modules && ln -s /app /node_modules/duewheel
RUN install --directory --owner=1000 /data
ENV DUEWHEEL_DATA_DIR=/data DUEWHEEL_HOST=0.0.0.0
# With an arena for each thread, glibc keeps the memory of RocksDB's write buffers several times over.
ENV MALLOC_ARENA_MAX=1
# The user "node", by number, so that Kubernetes can tell that it is not root.
USER 1000
EXPOSE 7420
# Node does not reap the processes that a command of --exec leaves behind. With -s, tini does so even if it is not PID 1.
ENTRYPOINT ["tini", "-s", "--", "duewheel"]
CMD ["server"]
