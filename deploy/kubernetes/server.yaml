apiVersion: v1
kind: Service
metadata:
  name: server
spec:
  clusterIP: None
  selector: {app.kubernetes.io/component: server}
  ports:
    - {name: nats, port: 4222, targetPort: nats}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: server
spec:
  serviceName: server
  replicas: 1 # more would be separate servers, not a cluster
  selector:
    matchLabels: {app.kubernetes.io/component: server}
  template:
    metadata:
      labels: {app.kubernetes.io/component: server}
    spec:
      securityContext:
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
      containers:
        - name: tallymill
          args: [server, --data, /data/nats, --listen, "0.0.0.0:4222"]
          ports:
            - {name: nats, containerPort: 4222}
          resources:
            requests: {cpu: 250m, memory: 512Mi}
            limits: {memory: 2Gi}
          volumeMounts:
            - {name: data, mountPath: /data}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi} # a job's streams take up to 6 GiB
