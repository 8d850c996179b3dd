apiVersion: v1
kind: Namespace
metadata:
  name: tallymill
  labels:
    # Only this level lets the DaemonSet mount the node's logs.
    pod-security.kubernetes.io/enforce: privileged
