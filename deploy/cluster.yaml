# Runs three evalcol replicas on three NATS servers. Set the image and create the secret: see docs/scaling.md.
apiVersion: v1
kind: ConfigMap
metadata:
  name: evalcol-cluster
data:
  evalcol.yaml: |
    receivers:
      otlp:
        protocols:
          http: { endpoint: "0.0.0.0:4318" }
          grpc: { endpoint: "0.0.0.0:4317" }
        auth: { bearer_token: "${env:EVALCOL_OTLP_TOKEN}" }

    processors:
      no_errors:
      pii:
      cost: { max_usd: 0.25 }
      budget/per_tenant: { key: 'attributes["tenant.id"]', limit_usd: 50, window: 1d }
      redact:

    exporters:
      console: { only_failures: true }
      langfuse: # its keys come from the secret

    service:
      storage: { directory: /var/lib/evalcol/storage }
      admin:
        endpoint: "0.0.0.0:4320"
        token: ${env:EVALCOL_ADMIN_TOKEN}
      cluster:
        nats:
          servers: ["nats://nats-0.nats:4222", "nats://nats-1.nats:4222", "nats://nats-2.nats:4222"]
          token: ${env:NATS_TOKEN}
  nats.conf: |
    server_name: $POD_NAME
    listen: "0.0.0.0:4222"
    http: "0.0.0.0:8222"
    authorization { token: $NATS_TOKEN }
    jetstream { store_dir: "/data", max_file_store: 40GB }
    cluster {
      name: evalcol
      listen: "0.0.0.0:6222"
      routes: ["nats://nats-0.nats:6222", "nats://nats-1.nats:6222", "nats://nats-2.nats:6222"]
    }
---
apiVersion: v1
kind: Service
metadata:
  name: evalcol
spec:
  selector: { app: evalcol }
  ports:
    - { name: otlp-grpc, port: 4317 }
    - { name: otlp-http, port: 4318 }
    - { name: admin, port: 4320 }
---
# A Deployment is enough, because a replica's disk holds only copies of data that is in NATS.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: evalcol
spec:
  replicas: 3
  selector:
    matchLabels: { app: evalcol }
  template:
    metadata:
      labels: { app: evalcol }
    spec:
      terminationGracePeriodSeconds: 60
      securityContext: { fsGroup: 1000 }
      containers:
        - name: evalcol
          image: registry.example.com/evalcol:0.1.0
          envFrom:
            - secretRef: { name: evalcol }
          # The probes ignore NATS. A replica that cannot reach NATS answers senders with 503, and recovers by itself.
          readinessProbe:
            httpGet: { path: /readyz, port: 4320 }
            timeoutSeconds: 5
          livenessProbe:
            httpGet: { path: /healthz, port: 4320 }
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests: { cpu: "1", memory: 512Mi }
            limits: { memory: 2Gi }
          securityContext:
            runAsNonRoot: true
            runAsUser: 1000
            runAsGroup: 1000
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
            seccompProfile: { type: RuntimeDefault }
          volumeMounts:
            - { name: config, mountPath: /etc/evalcol, readOnly: true }
            - { name: copies, mountPath: /var/lib/evalcol }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - name: config
          configMap: { name: evalcol-cluster }
        - name: copies
          emptyDir: {}
        - name: tmp
          emptyDir: {}
---
apiVersion: v1
kind: Service
metadata:
  name: nats
spec:
  clusterIP: None
  publishNotReadyAddresses: true # the servers must find each other before any is ready
  selector: { app: nats }
  ports:
    - { name: clients, port: 4222 }
    - { name: routes, port: 6222 }
---
# This policy restricts access because NATS holds prompts, and the routes between its servers have no password.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: nats
spec:
  podSelector:
    matchLabels: { app: nats }
  ingress:
    - from: [{ podSelector: { matchLabels: { app: nats } } }]
    - from: [{ podSelector: { matchLabels: { app: evalcol } } }]
      ports: [{ port: 4222 }]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: nats
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app: nats }
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: nats
spec:
  serviceName: nats
  replicas: 3
  podManagementPolicy: Parallel
  selector:
    matchLabels: { app: nats }
  template:
    metadata:
      labels: { app: nats }
    spec:
      # An acknowledged span is safe because it is on two machines, so no two servers may share one.
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: { app: nats }
      containers:
        - name: nats
          image: nats:2.9
          args: [--config, /etc/nats/nats.conf]
          env:
            - name: POD_NAME
              valueFrom: { fieldRef: { fieldPath: metadata.name } }
            - name: NATS_TOKEN
              valueFrom: { secretKeyRef: { name: evalcol, key: NATS_TOKEN } }
          readinessProbe:
            httpGet: { path: /healthz, port: 8222 }
          resources:
            requests: { cpu: "1", memory: 2Gi }
          volumeMounts:
            - { name: config, mountPath: /etc/nats, readOnly: true }
            - { name: data, mountPath: /data }
      volumes:
        - name: config
          configMap: { name: evalcol-cluster }
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 50Gi }
