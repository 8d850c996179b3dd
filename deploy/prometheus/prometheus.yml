# Scrapes every replica of the services. See docs/operations.md.

global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: tallymill
    authorization:
      credentials_file: http-token # the services' token, in a file beside this one
    # Each name gives the addresses of all replicas, as in Compose or with a
    # headless Kubernetes service. For fixed hosts, use static_configs instead.
    dns_sd_configs:
      - names: [server, mapper, reducer, counters]
        type: A
        port: 8080
    # Counters and tables belong to the job, not to the replica that exports
    # them. Without its address they stay one series when another takes over.
    metric_relabel_configs:
      - source_labels: [__name__]
        regex: tallymill_(counters|table.*)
        target_label: instance
        replacement: ""
