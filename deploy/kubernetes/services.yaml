apiVersion: apps/v1
kind: Deployment
metadata:
  name: reducer
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/component: reducer}
  template:
    metadata:
      labels: {app.kubernetes.io/component: reducer}
    spec:
      containers:
        - name: tallymill
          args: [reducer, /job/job.yaml]
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 2Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: counters
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/component: counters}
  template:
    metadata:
      labels: {app.kubernetes.io/component: counters}
    spec:
      containers:
        - name: tallymill
          args: [counters, serve, /job/job.yaml]
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {memory: 512Mi}
---
# For lines that are published or posted. The DaemonSet maps the pods' logs itself.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: mapper
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/component: mapper}
  template:
    metadata:
      labels: {app.kubernetes.io/component: mapper}
    spec:
      containers:
        - name: tallymill
          args: [mapper, /job/job.yaml]
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 1Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: mapper
spec:
  selector: {app.kubernetes.io/component: mapper}
  ports:
    - {name: http, port: 8080, targetPort: http}
