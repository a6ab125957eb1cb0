# To use other base images, pass these with --build-arg.
ARG NODE_IMAGE=docker.io/library/node:24-slim
ARG OPA_IMAGE=docker.io/openpolicyagent/opa:1.17.0-static

FROM ${OPA_IMAGE} AS opa

FROM ${NODE_IMAGE} AS build
WORKDIR /app
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY . .
RUN npm run build && npm prune --omit=dev --ignore-scripts

FROM ${NODE_IMAGE}
LABEL org.opencontainers.image.title=codemode org.opencontainers.image.licenses=Apache-2.0
ENV NODE_ENV=production
WORKDIR /app
COPY --from=opa /opa /usr/local/bin/opa
COPY --from=build /app/node_modules node_modules
COPY --from=build /app/dist dist
COPY package.json LICENSE ./
RUN ln -s /app/dist/cli/main.js /usr/local/bin/codemode
# A number, because the kubelet cannot check runAsNonRoot against a name.
USER 1000:1000
EXPOSE 3000 9464
# No shell or npm in between, so SIGTERM reaches node and starts the drain.
ENTRYPOINT ["node", "/app/dist/cli/main.js"]
CMD ["--help"]
