# Examples to start from. alerts_test.yml shows each one firing.

groups:
  - name: tallymill
    rules:
      - alert: TallymillDown
        expr: up{job="tallymill"} == 0
        for: 2m
        labels: {severity: warning}
        annotations: {summary: The service cannot be scraped.}

      - alert: TallymillGone
        expr: absent(up{job="tallymill"})
        for: 2m
        labels: {severity: critical}
        annotations: {summary: No service can be found.}

      - alert: TallymillNotReady
        expr: tallymill_ready == 0
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "The service has no NATS, or is still loading."}

      - alert: TallymillHeldUp
        expr: tallymill_problems > 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: Work is held up. The status command says why.}

      - alert: TallymillNoAggregator
        expr: |
          group by (tallymill_job) (tallymill_partitions)
            unless sum by (tallymill_job) (tallymill_leases{role="counters"}) > 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "No counter aggregator runs, so the journal fills."}

      - alert: TallymillPartitionsUnheld
        expr: |
          max by (tallymill_job) (tallymill_partitions)
            unless sum by (tallymill_job) (tallymill_leases{role="reducer"}) >= max by (tallymill_job) (tallymill_partitions)
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "Partitions have no reducer, so the journal fills."}

      - alert: TallymillReaderBehind
        expr: tallymill_lag_messages > 10000
        for: 10m
        labels: {severity: warning}
        annotations: {summary: A reader is far behind the journal.}

      - alert: TallymillMapperBehind
        expr: tallymill_backlog_bytes > 1e9
        for: 10m
        labels: {severity: warning}
        annotations: {summary: A mapper is far behind its files.}

      - alert: TallymillStreamFilling
        expr: max by (tallymill_job, stream) (tallymill_storage_bytes / tallymill_storage_limit_bytes) > 0.8
        for: 5m
        labels: {severity: critical}
        annotations: {summary: A stream is nearly full. Its writers will wait.}

      - alert: TallymillServerRefusing
        expr: tallymill_server_refusing_writes == 1
        for: 1m
        labels: {severity: critical}
        annotations: {summary: The server refuses writes. Check its disk.}

      # The counters of the group Lines never fall, so rate() suits them.
      - alert: TallymillLinesNotMapped
        expr: |
          sum by (tallymill_job) (rate(tallymill_counters{group="Lines", name=~"unmatched|oversized|failed"}[5m]))
            / sum by (tallymill_job) (rate(tallymill_counters{group="Lines", name="read"}[5m])) > 0.01
        for: 10m
        labels: {severity: warning}
        annotations: {summary: Over 1% of lines are not mapped. The status command shows some.}

      - alert: TallymillTableCut
        expr: tallymill_table_dropped_rows > 0 or tallymill_table_up == 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: An exported table is not whole.}
