# yaml-language-server: $schema=./evalcol.schema.json
# The agent sends its spans only to evalcol, which redacts them and forwards them to Langfuse with their scores.
# Needs LANGFUSE_PUBLIC_KEY and LANGFUSE_SECRET_KEY. Set LANGFUSE_BASE_URL unless you use cloud.langfuse.com.
# `evalcol validate --connect` checks the keys.

receivers:
  otlp:

processors:
  no_errors:
  pii: # comes before `redact`, which would mask the data that `pii` looks for
  cost: { max_usd: 0.25 }
  latency: { max: 30s }
  redact:

exporters:
  console: { only_failures: true }
  langfuse:
    forward_spans: true # turn this off if the agent also sends to Langfuse
