# An OpenTelemetry Collector (contrib) that sends each trace to one of several plain evalcol replicas: see docs/scaling.md.
receivers:
  otlp:
    protocols:
      grpc: { endpoint: "0.0.0.0:4317" }
      http: { endpoint: "0.0.0.0:4318" }

exporters:
  load_balancing: # "loadbalancing" in older releases
    routing_key: traceID # or log records would go by service, and miss their spans
    protocol:
      otlp:
        tls: { insecure: true }
    resolver:
      # A headless service over the replicas, each with gRPC open and a volume of its own.
      dns: { hostname: evalcol-replicas, port: "4317" }

service:
  pipelines:
    traces: { receivers: [otlp], exporters: [load_balancing] }
    logs: { receivers: [otlp], exporters: [load_balancing] }
