apiVersion: v1
kind: Service
metadata:
  name: graphsvc
spec:
  selector:
    app.kubernetes.io/name: graphsvc
  ports:
    - {name: http, port: 8400}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: graphsvc
spec:
  # One service writes a cluster's graph.
  replicas: 1
  serviceName: graphsvc
  selector:
    matchLabels:
      app.kubernetes.io/name: graphsvc
  template:
    metadata:
      labels:
        app.kubernetes.io/name: graphsvc
    spec:
      serviceAccountName: graphsvc
      # Otherwise the Services become GRAPHSVC_* variables.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: graphsvc
          image: graphsvc
          args: [serve, --host=0.0.0.0, --config=/etc/graphsvc/graphsvc.toml]
          env:
            - {name: GRAPHSVC_NEO4J_URI, value: "bolt://graphsvc-neo4j:7687"}
            - name: GRAPHSVC_NEO4J_PASSWORD
              valueFrom:
                secretKeyRef: {name: graphsvc, key: neo4j-password}
            - name: GRAPHSVC_TOKEN
              valueFrom:
                secretKeyRef: {name: graphsvc, key: token}
          ports:
            - {name: http, containerPort: 8400}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            failureThreshold: 30
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 10
            failureThreshold: 6
          # Not /readyz: while Neo4j is away, the service must still be reached to keep pushes.
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 10
          resources:
            requests: {cpu: 500m, memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: config, mountPath: /etc/graphsvc, readOnly: true}
            - {name: data, mountPath: /var/lib/graphsvc}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: config
          configMap: {name: graphsvc}
        - name: tmp
          emptyDir: {}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
