# Runs evalcol as a native sidecar, on Kubernetes 1.29 or later.
# Set both images and create the secret: see docs/deploy.md.
apiVersion: v1
kind: ConfigMap
metadata:
  name: evalcol
data:
  evalcol.yaml: |
    receivers:
      otlp:
        # Loopback is shared within the pod, and closed to the rest of the cluster.
        protocols:
          http: { endpoint: "localhost:4318" }
          grpc: { endpoint: "localhost:4317" }

    processors:
      no_errors:
      pii:
      cost: { max_usd: 0.25 }
      latency: { max: 30s }
      redact:

    exporters:
      console: { only_failures: true }
      langfuse: # its keys come from the secret
        forward_spans: true

    service:
      storage:
        # Storage is in a subdirectory, because root owns the mount point and evalcol cannot make that private.
        directory: /var/lib/evalcol/storage
      admin:
        endpoint: "0.0.0.0:4320" # the kubelet probes the pod's address
        token: ${env:EVALCOL_ADMIN_TOKEN}
---
# A StatefulSet gives a replacement pod the same volume, with its open traces, queues and budgets.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: agent
spec:
  serviceName: agent
  replicas: 1
  selector:
    matchLabels: { app: agent }
  template:
    metadata:
      labels: { app: agent }
    spec:
      # The agent stops first, and evalcol then needs up to 20s of the remaining time.
      terminationGracePeriodSeconds: 60
      securityContext:
        fsGroup: 1000
        fsGroupChangePolicy: OnRootMismatch # otherwise each mount would give the group access to the storage directory
      initContainers:
        - name: evalcol
          image: registry.example.com/evalcol:0.1.0
          restartPolicy: Always # makes this a sidecar, which starts before the agent and stops after it
          envFrom:
            - secretRef: { name: evalcol }
          ports:
            - { name: evalcol-admin, containerPort: 4320 }
          # This probe delays the agent until evalcol accepts spans. It allows five minutes for crash recovery.
          startupProbe:
            httpGet: { path: /readyz, port: 4320 }
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 150
          # Readiness ignores backends, judges and queues, so their failures never take the agent out of service.
          readinessProbe:
            httpGet: { path: /readyz, port: 4320 }
            timeoutSeconds: 5
          livenessProbe:
            httpGet: { path: /healthz, port: 4320 }
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests: { cpu: 100m, memory: 256Mi }
            limits: { memory: 1Gi }
          securityContext:
            runAsNonRoot: true
            runAsUser: 1000
            runAsGroup: 1000
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
            seccompProfile: { type: RuntimeDefault }
          volumeMounts:
            - { name: evalcol-config, mountPath: /etc/evalcol, readOnly: true }
            - { name: evalcol-data, mountPath: /var/lib/evalcol }
            - { name: evalcol-tmp, mountPath: /tmp }
      containers:
        - name: agent
          image: registry.example.com/your-agent:1.0.0
          env:
            - { name: OTEL_EXPORTER_OTLP_ENDPOINT, value: "http://localhost:4318" }
            - { name: OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT, value: "10000" }
      volumes:
        - name: evalcol-config
          configMap: { name: evalcol }
        - name: evalcol-tmp
          emptyDir: {}
  volumeClaimTemplates:
    - metadata:
        name: evalcol-data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 10Gi }
