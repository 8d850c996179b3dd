apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: pod-logs
spec:
  selector:
    matchLabels: {app.kubernetes.io/component: pod-logs}
  template:
    metadata:
      labels: {app.kubernetes.io/component: pod-logs}
    spec:
      tolerations:
        - operator: Exists
      containers:
        - name: tallymill
          args: [mapper, /job/job.yaml, --source, $(NODE), "/var/log/pods/*/*/*.log"]
          env:
            - name: NODE
              valueFrom:
                fieldRef: {fieldPath: spec.nodeName}
          resources:
            requests: {cpu: 50m, memory: 128Mi}
            limits: {memory: 1Gi}
          # The logs are root's. It has no capabilities, and can write nothing on the node.
          securityContext:
            runAsNonRoot: false
            runAsUser: 0
            runAsGroup: 0
          volumeMounts:
            - {name: pod-logs, mountPath: /var/log/pods, readOnly: true}
      volumes:
        - name: pod-logs
          hostPath: {path: /var/log/pods, type: Directory}
