# The lines of every container on the nodes. Put your own job here.
name: pods
container: cri
# Tallymill's own containers are left out.
where: not (_file matches "/tallymill/[^/]+$")
fields:
  # A log is /var/log/pods/NAMESPACE_POD_UID/CONTAINER/N.log.
  namespace: extract(_file, "/pods/([^_/]+)_")
  container: extract(_file, "/([^/]+)/[^/]+$")
counters:
  Pods:
    errors: _line matches "(?i)error"
tables:
  containers:
    by: [namespace, container]
    agg: count
