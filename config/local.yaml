# yaml-language-server: $schema=./evalcol.schema.json
# Scores an agent on this machine, with no key or account. `evalcol validate` checks this file.

receivers:
  otlp:
    protocols:
      http: { endpoint: "localhost:4318" }
      grpc: { endpoint: "localhost:4317" }

# Each evaluator gives every run one score. To use a type twice, add a name: `cost/strict`.
processors:
  no_errors: # the run has no error that it did not recover from
  pii: # the answer holds no personal data, such as a card number
  cost: { max_usd: 0.25 }
  latency: { max: 30s }

  # Fails a run that calls a tool outside this list. Any evaluator can take a `when` to choose its runs.
  # tool_call:
  #   when: service == "support-agent"
  #   allowed_tools: [lookup_order, issue_refund]

  # Raises an alert as soon as a run has spent more than $2.
  # budget/per_run: { key: trace_id, limit_usd: 2 }

  # Masks personal data and API keys for everything after it, including judges and exporters.
  # redact:

  # Asks a model to judge one run in ten. This needs the `judges` block below.
  # llm_judge/helpful:
  #   criteria: The answer resolves the user's request.
  #   sample: 0.1

exporters:
  console:
  jsonl: { path: scores.jsonl }

  # Records each run, with its prompts, as a dataset for `evalcol eval`.
  # jsonl/rows: { path: rows.jsonl, records: rows }

  # Takes its keys from LANGFUSE_PUBLIC_KEY and LANGFUSE_SECRET_KEY.
  # langfuse:

  # Takes its key from LANGSMITH_API_KEY.
  # langsmith: { project: default }

# judges:
#   main:
#     provider: openai
#     model: gpt-4o-mini
#     api_key: ${env:OPENAI_API_KEY}
#     cap: { limit_usd: 1, window: 1d }

service:
  # Spans wait here until they are scored, so the directory holds prompts. Keep it out of version control.
  storage: { directory: .evalcol }
