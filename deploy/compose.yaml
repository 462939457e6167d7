name: evalcol

services:
  evalcol:
    build: ..
    restart: unless-stopped
    environment:
      EVALCOL_ADMIN_TOKEN: ${EVALCOL_ADMIN_TOKEN:?set it to a secret, such as the output of openssl rand -hex 24}
    ports:
      - 127.0.0.1:4317:4317
      - 127.0.0.1:4318:4318
      - 127.0.0.1:4320:4320
    volumes:
      - ./evalcol.yaml:/etc/evalcol/evalcol.yaml:ro
      - data:/var/lib/evalcol
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    init: true # reaps the orphaned child processes of `process` evaluators
    stop_grace_period: 30s # a shutdown can take 20s, and Compose waits only 10s by default

  # With `depends_on`, your agent starts once evalcol is ready, and stops before it does.
  # agent:
  #   image: your-agent
  #   environment:
  #     OTEL_EXPORTER_OTLP_ENDPOINT: http://evalcol:4318
  #   depends_on:
  #     evalcol: { condition: service_healthy }

volumes:
  data:
