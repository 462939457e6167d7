# yaml-language-server: $schema=./evalcol.schema.json
# Runs evalcol behind an OpenTelemetry Collector, which keeps the standard ports and sends a copy of each span here.
# Scores go back to the Collector as log events. The Collector's config is collector/otelcol.yaml.

receivers:
  otlp:
    protocols:
      http: { endpoint: "localhost:14318" }

processors:
  no_errors:
  pii:
  cost: { max_usd: 0.25 }
  latency: { max: 30s }

exporters:
  console: { only_failures: true }
  otlp:
    # The Collector has a separate receiver for scores, so that it does not send them back here.
    endpoint: http://localhost:24318

service:
  # This wait is longer than the default, because the Collector's queue and retries add to the SDK's delay.
  assembly: { quiet: 10s }
