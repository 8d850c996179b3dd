# kubectl apply -k deploy/kubernetes
#
# It needs the Secret "tallymill" and an image in your registry; see docs/deployment.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: tallymill
labels:
  - pairs: {app.kubernetes.io/name: tallymill}
    includeSelectors: true
resources:
  - namespace.yaml
  - server.yaml
  - services.yaml
  - pod-logs.yaml
patches:
  - path: every-pod.yaml
    target: {kind: Deployment|DaemonSet|StatefulSet}
  - path: every-client.yaml
    target: {kind: Deployment|DaemonSet}
configMapGenerator:
  - name: job
    files: [job.yaml]
