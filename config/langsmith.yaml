# yaml-language-server: $schema=./evalcol.schema.json
# The agent sends its spans only to evalcol, which redacts them and forwards them to LangSmith with scores as feedback.
# Needs LANGSMITH_API_KEY. Set LANGSMITH_ENDPOINT unless you use api.smith.langchain.com.
# `evalcol validate --connect` checks the key.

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
  langsmith:
    project: ${env:LANGSMITH_PROJECT:-default}
    forward_spans: true # turn this off if the agent also sends to LangSmith
    annotation_queue: # evalcol creates the queue if it does not exist
      name: Failed runs
      when: error
