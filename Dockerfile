FROM node:24-slim AS build
WORKDIR /app
COPY package.json package-lock.json tsconfig.json ./
RUN npm ci --ignore-scripts
COPY scripts/build.mjs scripts/
COPY src src
RUN npm run build
# With these two fields gone, pruning keeps the optional AWS packages, at their locked versions.
RUN npm pkg delete devDependencies peerDependenciesMeta && npm prune --ignore-scripts

FROM node:24-slim
WORKDIR /app
COPY --from=build /app/node_modules node_modules
COPY --from=build /app/dist dist
COPY package.json LICENSE ./
COPY presets presets
RUN ln -s /app/dist/cli/main.js /usr/local/bin/agent-fsm && install -d -o 1000 -g 1000 /data /keys
# The storage key is made here, apart from the data. Mount a named volume, or set AGENT_FSM_STORAGE_KEY.
ENV XDG_CONFIG_HOME=/keys
VOLUME /keys
# Most of what a request allocates is garbage by its end, so a larger young generation means fewer collections.
ENV NODE_OPTIONS=--max-semi-space-size=64
USER 1000:1000
EXPOSE 4317 4318
# Room in the old generation spares a small heap many full collections. NODE_OPTIONS does not take this flag.
ENTRYPOINT ["node", "--initial-old-space-size=128", "/app/dist/cli/main.js"]
CMD ["serve", "--listen", "0.0.0.0:4318", "--listen-grpc", "0.0.0.0:4317", "--data-dir", "/data"]
