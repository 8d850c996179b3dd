# Each alert fires for what is ill, and not for what is well:
#
#   promtool test rules alerts_test.yml

rule_files: [alerts.yml]

tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="tallymill", instance="ill"}', values: 0x20}
      - {series: 'up{job="tallymill", instance="well"}', values: 1x20}
    alert_rule_test:
      - alertname: TallymillDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: tallymill, instance: ill}
            exp_annotations: {summary: The service cannot be scraped.}

  - interval: 1m
    input_series:
      - {series: 'up{job="tallymill"}', values: 1x5 stale}
    alert_rule_test:
      - alertname: TallymillGone
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, job: tallymill}
            exp_annotations: {summary: No service can be found.}

  - interval: 1m
    input_series:
      - {series: 'tallymill_ready{tallymill_job="ill"}', values: 0x20}
      - {series: 'tallymill_ready{tallymill_job="well"}', values: 1x18 0 0}
    alert_rule_test:
      - alertname: TallymillNotReady
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, tallymill_job: ill}
            exp_annotations: {summary: "The service has no NATS, or is still loading."}

  - interval: 1m
    input_series:
      - {series: 'tallymill_problems{tallymill_job="ill"}', values: 1x20}
      - {series: 'tallymill_problems{tallymill_job="well"}', values: 0x20}
    alert_rule_test:
      - alertname: TallymillHeldUp
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, tallymill_job: ill}
            exp_annotations: {summary: Work is held up. The status command says why.}

  - interval: 1m
    input_series:
      - {series: 'tallymill_partitions{tallymill_job="ill"}', values: 16x20}
      - {series: 'tallymill_partitions{tallymill_job="well"}', values: 16x20}
      - {series: 'tallymill_leases{tallymill_job="well", role="counters", instance="a"}', values: 1x20}
      - {series: 'tallymill_leases{tallymill_job="well", role="counters", instance="b"}', values: 0x20}
    alert_rule_test:
      - alertname: TallymillNoAggregator
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, tallymill_job: ill}
            exp_annotations: {summary: "No counter aggregator runs, so the journal fills."}

  - interval: 1m
    input_series:
      - {series: 'tallymill_partitions{tallymill_job="ill"}', values: 16x20}
      - {series: 'tallymill_partitions{tallymill_job="well"}', values: 16x20}
      - {series: 'tallymill_leases{tallymill_job="well", role="reducer", instance="a"}', values: 8x20}
      - {series: 'tallymill_leases{tallymill_job="well", role="reducer", instance="b"}', values: 8x20}
    alert_rule_test:
      - alertname: TallymillPartitionsUnheld
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, tallymill_job: ill}
            exp_annotations: {summary: "Partitions have no reducer, so the journal fills."}

  - interval: 1m
    input_series:
      - {series: 'tallymill_lag_messages{tallymill_job="ill"}', values: 20000x20}
      - {series: 'tallymill_lag_messages{tallymill_job="well"}', values: 50x20}
    alert_rule_test:
      - alertname: TallymillReaderBehind
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, tallymill_job: ill}
            exp_annotations: {summary: A reader is far behind the journal.}

  - interval: 1m
    input_series:
      - {series: 'tallymill_backlog_bytes{tallymill_job="ill"}', values: 2000000000x20}
      - {series: 'tallymill_backlog_bytes{tallymill_job="well"}', values: 4096x20}
    alert_rule_test:
      - alertname: TallymillMapperBehind
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, tallymill_job: ill}
            exp_annotations: {summary: A mapper is far behind its files.}

  - interval: 1m
    input_series:
      - {series: 'tallymill_storage_bytes{tallymill_job="ill", stream="journal"}', values: 90x20}
      - {series: 'tallymill_storage_bytes{tallymill_job="well", stream="journal"}', values: 50x20}
      - {series: 'tallymill_storage_limit_bytes{tallymill_job="ill", stream="journal"}', values: 100x20}
      - {series: 'tallymill_storage_limit_bytes{tallymill_job="well", stream="journal"}', values: 100x20}
    alert_rule_test:
      - alertname: TallymillStreamFilling
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, tallymill_job: ill, stream: journal}
            exp_annotations: {summary: A stream is nearly full. Its writers will wait.}

  - interval: 1m
    input_series:
      - {series: 'tallymill_server_refusing_writes{instance="ill"}', values: 1x20}
      - {series: 'tallymill_server_refusing_writes{instance="well"}', values: 0x20}
    alert_rule_test:
      - alertname: TallymillServerRefusing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, instance: ill}
            exp_annotations: {summary: The server refuses writes. Check its disk.}

  - interval: 1m
    input_series:
      - {series: 'tallymill_counters{tallymill_job="ill", group="Lines", name="read"}', values: 0+1000x20}
      - {series: 'tallymill_counters{tallymill_job="well", group="Lines", name="read"}', values: 0+1000x20}
      - {series: 'tallymill_counters{tallymill_job="ill", group="Lines", name="unmatched"}', values: 0+20x20}
      - {series: 'tallymill_counters{tallymill_job="well", group="Lines", name="unmatched"}', values: 500+1x20}
    alert_rule_test:
      - alertname: TallymillLinesNotMapped
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, tallymill_job: ill}
            exp_annotations: {summary: Over 1% of lines are not mapped. The status command shows some.}

  - interval: 1m
    input_series:
      - {series: 'tallymill_table_dropped_rows{tallymill_job="ill"}', values: 3x20}
      - {series: 'tallymill_table_dropped_rows{tallymill_job="well"}', values: 0x20}
      - {series: 'tallymill_table_up{tallymill_job="ill"}', values: 1x20}
      - {series: 'tallymill_table_up{tallymill_job="well"}', values: 1x20}
    alert_rule_test:
      - alertname: TallymillTableCut
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, tallymill_job: ill}
            exp_annotations: {summary: An exported table is not whole.}
