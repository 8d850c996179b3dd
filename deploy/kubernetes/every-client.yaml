# A patch for every workload but the server.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  template:
    spec:
      containers:
        - name: tallymill
          env:
            - {name: TALLYMILL_NATS, value: "nats://server:4222"}
          volumeMounts:
            - {name: job, mountPath: /job, readOnly: true}
      volumes:
        - name: job
          configMap: {name: job}
