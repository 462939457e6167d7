# yaml-language-server: $schema=../config/evalcol.schema.json
# This config is built into the image. compose.yaml also mounts it, so an edit needs no rebuild.
# Needs EVALCOL_ADMIN_TOKEN.

receivers:
  otlp:
    # Anything on the container's network can reach these ports. Add `auth` and `tls` before you expose them further.
    protocols:
      http: { endpoint: "0.0.0.0:4318" }
      grpc: { endpoint: "0.0.0.0:4317" }

processors:
  no_errors:
  pii:
  cost: { max_usd: 0.25 }
  latency: { max: 30s }

exporters:
  console:
  jsonl: { path: /var/lib/evalcol/scores.jsonl }

service:
  storage: { directory: /var/lib/evalcol/storage }
  admin:
    endpoint: "0.0.0.0:4320"
    token: ${env:EVALCOL_ADMIN_TOKEN}
