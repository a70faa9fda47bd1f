# Keep to 24.20 or later: from 24.17 until then, IPv6 addresses in certificates do not match (Node issue 64144).
ARG NODE_IMAGE=node:24.22.3-bookworm-slim
# The C and C++ libraries that Node needs, with no shell and no package manager.
ARG RUNTIME_IMAGE=gcr.io/distroless/cc-debian13

# The bundle is the same on every architecture, so it is built once, on the builder's own.
FROM --platform=$BUILDPLATFORM $NODE_IMAGE AS build
WORKDIR /app
COPY package.json package-lock.json .npmrc ./
RUN npm ci --ignore-scripts --no-audit
COPY tsconfig.json esbuild.config.js esbuild.contents.js ./
COPY scalers scalers
COPY src src
RUN node esbuild.config.js

FROM $NODE_IMAGE AS node

FROM $RUNTIME_IMAGE
ARG SOURCE=""
ARG REVISION=""
LABEL org.opencontainers.image.title="plimsoll" \
      org.opencontainers.image.description="A Kubernetes external metrics API server that also runs KEDA's ScaledObjects and ScaledJobs" \
      org.opencontainers.image.version="0.2.0" \
      org.opencontainers.image.licenses="Apache-2.0" \
      org.opencontainers.image.source="$SOURCE" \
      org.opencontainers.image.revision="$REVISION"
ENV NODE_ENV=production
# Name lookups get half of these threads, and by default two that hang would stall all the others.
ENV UV_THREADPOOL_SIZE=32
COPY --from=node /usr/local/bin/node /usr/local/bin/node
COPY --from=node /usr/local/LICENSE /licenses/node.txt
COPY LICENSE /licenses/plimsoll.txt
COPY --from=build /app/dist/THIRD_PARTY_LICENSES.txt /licenses/bundled.txt
# The bundle holds every library, so the image has no node_modules.
WORKDIR /app
COPY --from=build /app/package.json ./
COPY --from=build /app/dist dist
# A number, because the kubelet cannot check runAsNonRoot against a name.
USER 1000:1000
EXPOSE 6443 8080
ENTRYPOINT ["/usr/local/bin/node", "/app/dist/plimsoll.js"]
CMD ["serve"]
