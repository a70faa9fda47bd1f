FROM node:24-slim AS build
WORKDIR /app
COPY package.json package-lock.json .npmrc ./
RUN npm ci --ignore-scripts
COPY tsconfig.json tsconfig.types.json esbuild.config.js ./
COPY scalers scalers
COPY src src
RUN npm run build

# The bundle holds every library, so the image has no node_modules.
FROM node:24-slim
ENV NODE_ENV=production
# Name lookups get half of these threads, and by default two that hang would stall all the others.
ENV UV_THREADPOOL_SIZE=32
WORKDIR /app
COPY --from=build /app/package.json ./
COPY --from=build /app/dist dist
# A number, because the kubelet cannot check runAsNonRoot against a name.
USER 1000:1000
EXPOSE 6443 8080
ENTRYPOINT ["node", "/app/dist/plimsoll.js"]
CMD ["serve"]
