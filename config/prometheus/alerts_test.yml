# Unit tests of alerts.yml:  promtool test rules alerts_test.yml
# A check with no exp_alerts expects that the alert is not firing.

rule_files: [alerts.yml]
evaluation_interval: 30s

tests:
  - name: a healthy job, also one that is idle or had bad rows long ago
    interval: 30s
    input_series:
      - {series: 'up{job="starsink",instance="a"}', values: 1x60}
      - {series: 'starsink_ready{instance="a"}', values: 0 1x59}
      - {series: 'starsink_stalled_request_age_seconds{instance="a"}', values: 0x60}
      - {series: 'starsink_retrying{instance="a"}', values: 0x60}
      - {series: 'starsink_dead_letters_total{instance="a"}', values: 3x60}
      - {series: 'starsink_http_refused_requests_total{instance="a",code="400",table="d.t"}', values: 3x60}
      - {series: 'starsink_oldest_unstored_row_age_seconds{instance="a"}', values: 1x60}
      - {series: 'starsink_source_lag_seconds{instance="a"}', values: 2x60}
    alert_rule_test:
      - {eval_time: 30m, alertname: StarsinkDown}
      - {eval_time: 30m, alertname: StarsinkRequestStalled}
      - {eval_time: 30m, alertname: StarsinkServerFailing}
      - {eval_time: 30m, alertname: StarsinkTableParked}
      - {eval_time: 30m, alertname: StarsinkDeadLetters}
      - {eval_time: 30m, alertname: StarsinkRequestsRefused}
      - {eval_time: 30m, alertname: StarsinkRowsNotStored}
      - {eval_time: 30m, alertname: StarsinkLagging}
      - {eval_time: 30m, alertname: StarsinkNotReady}

  - name: a process that restarts, and then stays down
    interval: 30s
    input_series:
      - {series: 'up{job="starsink",instance="a"}', values: 1 0 0 1 1 0x10}
    alert_rule_test:
      - {eval_time: 1m, alertname: StarsinkDown}
      - eval_time: 5m
        alertname: StarsinkDown
        exp_alerts:
          - exp_labels: {severity: critical, job: starsink, instance: a}
            exp_annotations:
              summary: starsink is not running, or cannot be scraped
              description: Read the last line of its log. The exit code says whether a restart can help.

  - name: a pod that is gone
    interval: 30s
    input_series:
      - {series: 'up{job="starsink",instance="a"}', values: 1 1 stale}
    alert_rule_test:
      - eval_time: 4m
        alertname: StarsinkDown
        exp_alerts:
          - exp_labels: {severity: critical, job: starsink}
            exp_annotations:
              summary: starsink is not running, or cannot be scraped
              description: Read the last line of its log. The exit code says whether a restart can help.

  - name: one slow request, and then one that hangs
    interval: 30s
    input_series:
      - {series: 'starsink_stalled_request_age_seconds{instance="a"}', values: 0 16 0 15+30x2 0}
    alert_rule_test:
      - {eval_time: 30s, alertname: StarsinkRequestStalled}
      - eval_time: 2m
        alertname: StarsinkRequestStalled
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations:
              summary: StarRocks does not answer a request from a
              description: /readyz and the log name the label and the node. Check that node, and its free scan threads.
      - {eval_time: 3m, alertname: StarsinkRequestStalled}

  - name: a short retry, and then an outage
    interval: 30s
    input_series:
      - {series: 'starsink_retrying{instance="a"}', values: 0 1 0 1x4 0}
    alert_rule_test:
      - {eval_time: 30s, alertname: StarsinkServerFailing}
      - eval_time: 3m
        alertname: StarsinkServerFailing
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations:
              summary: StarRocks is out of reach or failing for a
              description: The log gives the cause of each retry. starsink exits when sink.retry.timeout has passed.
      - {eval_time: 4m, alertname: StarsinkServerFailing}

  - name: a table that is parked, and later goes on
    interval: 30s
    input_series:
      - {series: 'starsink_table_parked{instance="a",table="d.t"}', values: 1x4 stale}
    alert_rule_test:
      - eval_time: 1m
        alertname: StarsinkTableParked
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, table: d.t}
            exp_annotations:
              summary: Table d.t is parked on a
              description: Its changes wait while the other tables go on. The log gives the cause and the remedy.
      - {eval_time: 3m, alertname: StarsinkTableParked}

  - name: a dead letter in a job that has run for long
    interval: 30s
    input_series:
      - {series: 'starsink_dead_letters_total{instance="a"}', values: 0x40 1x40}
    alert_rule_test:
      - {eval_time: 20m, alertname: StarsinkDeadLetters}
      - eval_time: 21m
        alertname: StarsinkDeadLetters
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: a has set rows aside in its dead-letter file
              description: Each letter gives its reason. Mend the rows or the table, and feed the file back.
      - {eval_time: 40m, alertname: StarsinkDeadLetters}

  - name: a dead letter before the first scrape
    interval: 30s
    input_series:
      - {series: 'starsink_dead_letters_total{instance="a"}', values: 1x4}
    alert_rule_test:
      - eval_time: 1m
        alertname: StarsinkDeadLetters
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: a has set rows aside in its dead-letter file
              description: Each letter gives its reason. Mend the rows or the table, and feed the file back.

  - name: a table's first refused request, and a later one
    interval: 30s
    input_series:
      - {series: 'starsink_http_refused_requests_total{instance="a",code="400",table="d.t"}', values: 1x40 2x4}
    alert_rule_test:
      - eval_time: 1m
        alertname: StarsinkRequestsRefused
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, code: "400", table: d.t}
            exp_annotations:
              summary: a has refused requests for table d.t
              description: The log names each client and reason.
      - {eval_time: 19m, alertname: StarsinkRequestsRefused}
      - eval_time: 21m
        alertname: StarsinkRequestsRefused
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, code: "400", table: d.t}
            exp_annotations:
              summary: a has refused requests for table d.t
              description: The log names each client and reason.

  - name: one failed scrape, long after the last dead letter and refusal
    interval: 30s
    input_series:
      - {series: 'starsink_ready{instance="a"}', values: 1x39 stale 1x40}
      - {series: 'starsink_dead_letters_total{instance="a"}', values: 3x39 stale 3x40}
      - {series: 'starsink_http_refused_requests_total{instance="a",code="400",table="d.t"}', values: 3x39 stale 3x40}
    alert_rule_test:
      - {eval_time: 35m, alertname: StarsinkDeadLetters}
      - {eval_time: 35m, alertname: StarsinkRequestsRefused}

  - name: the first refusal after a restart, with the count that the earlier process had
    interval: 30s
    input_series:
      - {series: 'starsink_ready{instance="a"}', values: 1x90}
      - {series: 'starsink_http_refused_requests_total{instance="a",code="400",table="d.t"}', values: 1x9 stale _x69 1x10}
    alert_rule_test:
      - {eval_time: 39m, alertname: StarsinkRequestsRefused}
      - eval_time: 41m
        alertname: StarsinkRequestsRefused
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, code: "400", table: d.t}
            exp_annotations:
              summary: a has refused requests for table d.t
              description: The log names each client and reason.

  - name: a buffer that is full once, and later all the time
    interval: 30s
    input_series:
      - {series: 'starsink_ready{instance="a"}', values: 1x90}
      - {series: 'starsink_http_requests_total{instance="a",code="429"}', values: 1 2x38 3+1x50}
      - {series: 'starsink_http_refused_requests_total{instance="a",code="429",table="(none)"}', values: 1 2x38 3+1x50}
    alert_rule_test:
      - {eval_time: 1m, alertname: StarsinkRequestsRefused}
      - {eval_time: 16m, alertname: StarsinkClientsHeldBack}
      - {eval_time: 40m, alertname: StarsinkRequestsRefused}
      - eval_time: 40m
        alertname: StarsinkClientsHeldBack
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, code: "429"}
            exp_annotations:
              summary: a has kept answering 429 for 15 minutes
              description: The log names the limit, which is the buffer, the room for large bodies or source.max-partitions.

  - name: a row that keeps waiting
    interval: 30s
    input_series:
      - {series: 'starsink_oldest_unstored_row_age_seconds{instance="a"}', values: 0+30x20}
    alert_rule_test:
      - {eval_time: 5m, alertname: StarsinkRowsNotStored}
      - eval_time: 7m
        alertname: StarsinkRowsNotStored
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations:
              summary: A row has waited over five minutes in a
              description: If no other alert fires, look for a source transaction that does not end, or a long ALTER TABLE.

  - name: a backlog that clears, and then one that does not
    interval: 30s
    input_series:
      - {series: 'starsink_source_lag_seconds{instance="a"}', values: 900-90x10 400x30}
    alert_rule_test:
      - {eval_time: 12m, alertname: StarsinkLagging}
      - eval_time: 16m
        alertname: StarsinkLagging
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: a is over five minutes behind its source
              description: Look at the commit times and the buffer. If both are low, the producer is late.

  - name: a job that never gets ready
    interval: 30s
    input_series:
      - {series: 'starsink_ready{instance="a"}', values: 0x30}
    alert_rule_test:
      - {eval_time: 9m, alertname: StarsinkNotReady}
      - eval_time: 10m
        alertname: StarsinkNotReady
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: a is not ready
              description: /readyz says why. If no other alert fires, check the connection to Kafka.
