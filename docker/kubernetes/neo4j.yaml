apiVersion: v1
kind: Service
metadata:
  name: graphsvc-neo4j
spec:
  selector:
    app.kubernetes.io/name: graphsvc-neo4j
  ports:
    - {name: bolt, port: 7687}
    - {name: browser, port: 7474}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: graphsvc-neo4j
spec:
  replicas: 1
  serviceName: graphsvc-neo4j
  selector:
    matchLabels:
      app.kubernetes.io/name: graphsvc-neo4j
  template:
    metadata:
      labels:
        app.kubernetes.io/name: graphsvc-neo4j
    spec:
      automountServiceAccountToken: false
      # The image takes every NEO4J_* variable for a setting.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 7474
        runAsGroup: 7474
        fsGroup: 7474
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: neo4j
          image: neo4j:5.26-community
          env:
            - name: PASSWORD
              valueFrom:
                secretKeyRef: {name: graphsvc, key: neo4j-password}
            - {name: NEO4J_AUTH, value: "neo4j/$(PASSWORD)"}
            - {name: NEO4J_server_memory_heap_max__size, value: 1536m}
            - {name: NEO4J_server_memory_pagecache_size, value: 512m}
            - {name: NEO4J_dbms_usage__report_enabled, value: "false"}
            - {name: NEO4J_client_allow__telemetry, value: "false"}
            - {name: NEO4J_server_bolt_telemetry_enabled, value: "false"}
            - {name: NEO4J_db_tx__log_rotation_retention__policy, value: 256M size}
          ports:
            - {name: bolt, containerPort: 7687}
            - {name: browser, containerPort: 7474}
          readinessProbe:
            tcpSocket: {port: bolt}
          resources:
            requests: {cpu: 500m, memory: 3Gi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: data, mountPath: /data}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}
