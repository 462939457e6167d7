# `evalcol demo` runs this config in a temporary directory.

receivers:
  otlp:
    protocols:
      http: { endpoint: "127.0.0.1:0" } # any free port

processors:
  no_errors:
  pii:
  cost: { max_usd: 0.05 }
  latency: { max: 1s }
  tool_call:
    allowed_tools: [lookup_order, issue_refund]
    tool_schemas:
      issue_refund: { required: [order_id, amount], types: { amount: number } }
  budget/per_run: { key: trace_id, limit_usd: 0.25 }
  llm_judge/helpful: # judges only the extra traffic of `--keep`, since no other trace has a session
    when: session_id != null
    sample: 0.3
    judge: pretend
    criteria: The answer resolves the customer's request.

judges:
  pretend: # a mock that calls no model, so its verdicts mean nothing
    provider: mock
    model: mock-judge
    cap: { limit_usd: 0.5, window: 1h }

prices:
  mock-judge: { input_per_mtok: 1, output_per_mtok: 4 }

exporters:
  jsonl: { path: scores.jsonl }
  jsonl/rows: { path: rows.jsonl, records: rows }
  jsonl/alerts: { path: alerts.jsonl, records: alerts }

service:
  assembly: { quiet: 300ms }
  history: { content_per_second: 5 }
