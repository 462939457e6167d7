# Configures an OpenTelemetry Collector (contrib) to send each trace to one of several plain evalcol replicas.
# See docs/scaling.md.
receivers:
  otlp:
    protocols:
      grpc: { endpoint: "0.0.0.0:4317" }
      http: { endpoint: "0.0.0.0:4318" }

exporters:
  load_balancing: # "loadbalancing" in older releases
    # Without this key, log records are routed by service, and can reach a different replica than their spans.
    routing_key: traceID
    protocol:
      otlp:
        tls: { insecure: true }
    resolver:
      # The hostname is a headless Service for the replicas. Each replica needs a gRPC receiver and its own volume.
      dns: { hostname: evalcol-replicas, port: "4317" }

service:
  pipelines:
    traces: { receivers: [otlp], exporters: [load_balancing] }
    logs: { receivers: [otlp], exporters: [load_balancing] }
