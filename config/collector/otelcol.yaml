# Configures the OpenTelemetry Collector that runs in front of ../behind-collector.yaml. Needs BACKEND_OTLP_ENDPOINT.
# Older Collectors call the `otlp_http` exporter `otlphttp`.

receivers:
  otlp:
    protocols:
      http: { endpoint: "localhost:4318" }
      grpc: { endpoint: "localhost:4317" }
  otlp/scores:
    protocols:
      http: { endpoint: "localhost:24318" }

exporters:
  otlp_http/backend:
    endpoint: ${env:BACKEND_OTLP_ENDPOINT}
  otlp_http/evalcol:
    endpoint: http://localhost:14318
    retry_on_failure: { max_elapsed_time: 0s } # retries forever; the default gives up after five minutes

service:
  pipelines:
    # Do not sample spans before evalcol, because budgets need every span.
    traces: { receivers: [otlp], exporters: [otlp_http/backend, otlp_http/evalcol] }
    # Some instrumentation sends prompts and answers as log records.
    logs: { receivers: [otlp], exporters: [otlp_http/backend, otlp_http/evalcol] }
    logs/scores: { receivers: [otlp/scores], exporters: [otlp_http/backend] }
