# Alerts for starsink. List this file under rule_files, and scrape /metrics under the job name "starsink".
# alerts_test.yml has the unit tests:  promtool test rules alerts_test.yml

groups:
  - name: starsink
    rules:
      - alert: StarsinkDown
        expr: up{job="starsink"} == 0 or absent(up{job="starsink"})
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "starsink is not running, or cannot be scraped"
          description: Read the last line of its log. The exit code says whether a restart can help.

      - alert: StarsinkRequestStalled
        expr: starsink_stalled_request_age_seconds > 0
        for: 30s
        labels:
          severity: critical
        annotations:
          summary: "StarRocks does not answer a request from {{ $labels.instance }}"
          description: /readyz and the log name the label and the node. Check that node, and its free scan threads.

      - alert: StarsinkServerFailing
        expr: starsink_retrying == 1
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "StarRocks is out of reach or failing for {{ $labels.instance }}"
          description: The log gives the cause of each retry. starsink exits when sink.retry.timeout has passed.

      - alert: StarsinkTableParked
        expr: starsink_table_parked == 1
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "Table {{ $labels.table }} is parked on {{ $labels.instance }}"
          description: Its changes wait while the other tables go on. The log gives the cause and the remedy.

      # increase() misses what a counter had before its first scrape, so this rule and the next also compare with the
      # last value of 15 minutes ago. A plain offset would find none after a failed scrape.
      - alert: StarsinkDeadLetters
        expr: >-
          increase(starsink_dead_letters_total[15m]) > 0
          or (starsink_dead_letters_total > 0
          unless starsink_dead_letters_total == last_over_time(starsink_dead_letters_total[1d] offset 15m))
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} has set rows aside in its dead-letter file"
          description: Each letter gives its reason. Mend the rows or the table, and feed the file back.

      # The last clause finds a series that a restarted process has brought back with its old value.
      - alert: StarsinkRequestsRefused
        expr: >-
          increase(starsink_http_refused_requests_total{code!="429"}[15m]) > 0
          or (starsink_http_refused_requests_total{code!="429"}
          unless starsink_http_refused_requests_total == last_over_time(starsink_http_refused_requests_total[1d] offset 15m))
          or ((starsink_http_refused_requests_total{code!="429"} unless starsink_http_refused_requests_total offset 15m)
          and on (job, instance) starsink_ready offset 15m)
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} has refused requests for table {{ $labels.table }}"
          description: The log names each client and reason.

      # A 429 asks the client to try again, so only a long series of them is trouble.
      - alert: StarsinkClientsHeldBack
        expr: increase(starsink_http_requests_total{code="429"}[5m]) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} has kept answering 429 for 15 minutes"
          description: The log names the limit, which is the buffer, the room for large bodies or source.max-partitions.

      - alert: StarsinkRowsNotStored
        expr: starsink_oldest_unstored_row_age_seconds > 300
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "A row has waited over five minutes in {{ $labels.instance }}"
          description: If no other alert fires, look for a source transaction that does not end, or a long ALTER TABLE.

      - alert: StarsinkLagging
        expr: starsink_source_lag_seconds > 300
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} is over five minutes behind its source"
          description: Look at the commit times and the buffer. If both are low, the producer is late.

      - alert: StarsinkNotReady
        expr: starsink_ready == 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} is not ready"
          description: /readyz says why. If no other alert fires, check the connection to Kafka.
