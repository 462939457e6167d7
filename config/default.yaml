# yaml-language-server: $schema=./evalcol.schema.json
# `evalcol run` uses this config when there is no ./evalcol.yaml. It needs no key or account.
# Run `evalcol init` to create a config that you can edit.

receivers:
  otlp:
    protocols:
      http: { endpoint: "localhost:4318" }
      grpc: { endpoint: "localhost:4317" }

processors:
  no_errors:
  pii:
  cost: { max_usd: 0.25 }
  latency: { max: 30s }
  # tool_call: { allowed_tools: [lookup_order, issue_refund] }

exporters:
  console:
  jsonl: { path: scores.jsonl }

service:
  storage: { directory: .evalcol }
