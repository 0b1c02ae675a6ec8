# Needs a Secret named graphsvc-agent in the same namespace, with the keys `service` and `token`.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: graphsvc-agent
  labels:
    app.kubernetes.io/name: graphsvc-agent
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: graphsvc-agent
  updateStrategy:
    rollingUpdate:
      maxUnavailable: 10%
  template:
    metadata:
      labels:
        app.kubernetes.io/name: graphsvc-agent
    spec:
      runtimeClassName: nvidia
      nodeSelector:
        nvidia.com/gpu.present: "true"
      # A tainted node is the one that most needs watching.
      tolerations:
        - operator: Exists
      automountServiceAccountToken: false
      enableServiceLinks: false
      # Without it, NVML hides the processes of other pods.
      hostPID: true
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: agent
          image: graphsvc:local # Replace with the image that you pushed.
          args: [agent, "--name=$(NODE_NAME)", --sysfs=/host/sys]
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
            - name: GRAPHSVC_SERVICE
              valueFrom:
                secretKeyRef: {name: graphsvc-agent, key: service}
            - name: GRAPHSVC_TOKEN
              valueFrom:
                secretKeyRef: {name: graphsvc-agent, key: token}
            # The runtime shows every GPU to NVML, and none is taken from the scheduler.
            - {name: NVIDIA_VISIBLE_DEVICES, value: all}
            - {name: NVIDIA_DRIVER_CAPABILITIES, value: utility}
          resources:
            requests: {cpu: 20m, memory: 96Mi}
            limits: {memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: sys, mountPath: /host/sys, readOnly: true}
      volumes:
        - name: sys
          hostPath: {path: /sys, type: Directory}
