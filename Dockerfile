ARG NODE_IMAGE=node:22-bookworm-slim

FROM ${NODE_IMAGE} AS build
WORKDIR /app
COPY package.json package-lock.json .npmrc ./
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY . .
RUN npm run build && npm prune --omit=dev --ignore-scripts --no-audit --no-fund
# Type declarations and source maps are not read at run time, and musl builds cannot run on this glibc image.
RUN find node_modules -type f \( -name '*.d.ts' -o -name '*.d.[cm]ts' -o -name '*.map' \) -delete \
  && rm -rf node_modules/@libsql/*-musl

FROM ${NODE_IMAGE}
COPY --from=build /app/package.json /app/
COPY --from=build /app/node_modules /app/node_modules
COPY --from=build /app/dist /app/dist
COPY --from=build /app/config /app/config
COPY --from=build /app/python /app/python
COPY --from=build /app/examples/plugin /app/examples/plugin
COPY --from=build /app/docs/integrations.md /app/docs/
COPY deploy/evalcol.yaml /etc/evalcol/
RUN chmod +x /app/dist/cli/main.js && ln -s /app/dist/cli/main.js /usr/local/bin/evalcol \
  && install -d -o 1000 -g 1000 /var/lib/evalcol

# The user is numeric so that Kubernetes can check runAsNonRoot.
USER 1000:1000
# Commands look for evalcol.yaml in the working directory, so they need no --config.
WORKDIR /etc/evalcol
VOLUME /var/lib/evalcol
# "evalcol prices update" writes to the volume, so that its prices outlive the container.
ENV EVALCOL_PRICES_FILE=/var/lib/evalcol/prices.json
EXPOSE 4317 4318 4320
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s \
  CMD ["node", "-e", "fetch('http://localhost:4320/readyz').then(({ ok }) => process.exit(ok ? 0 : 1))"]
ENTRYPOINT ["evalcol"]
CMD ["run"]
