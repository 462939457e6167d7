# yaml-language-server: $schema=./evalcol.schema.json
# Tracks what the agent spends, and alerts in Slack as soon as a limit is passed. Needs SLACK_WEBHOOK_URL.
# An agent can check its balance between steps: curl 'localhost:4320/budgets/per_user?key=USER_ID'

receivers:
  otlp:

processors:
  budget/per_run: { key: trace_id, limit_usd: 2 }
  budget/per_user: { key: user_id, limit_usd: 20, window: 1d, warn_at: [0.8] }
  budget/total: { limit_usd: 500, window: 1d, warn_at: [0.5, 0.8] }

exporters:
  console: { only_failures: true }
  jsonl/alerts: { path: alerts.jsonl, records: alerts }
  webhook: { endpoint: "${env:SLACK_WEBHOOK_URL}", format: slack }

# The default price applies to models that the built-in catalogue lacks. Without it, their calls count as unpriced.
prices:
  default: { input_per_mtok: 5, output_per_mtok: 25 }
