# Prometheus rules for one memory. Several processes report the same gauge, hence the `max by`.
# To check them: promtool test rules alerts.test.yml
groups:
  - name: mnemolog
    rules:
      # A read that needs an event gives up after `timeout` seconds, so this comes well before.
      - alert: MnemologTierBehind
        expr: max by (worker) (mnemolog_worker_delay_seconds{worker!~"facts|profile|summaries|external"}) > 5
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.worker }} is {{ $value | humanizeDuration }} behind the log. Add a worker, or read its log."

      - alert: MnemologEnricherBehind
        expr: max by (worker) (mnemolog_worker_delay_seconds{worker=~"facts|profile|summaries|external"}) > 900
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.worker }} is {{ $value | humanizeDuration }} behind the log. `mnemolog status` shows its error."

      - alert: MnemologWorkerMissing
        expr: max by (worker) (mnemolog_worker_processes) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "No process runs {{ $labels.worker }}. Start one with `mnemolog worker`."

      - alert: MnemologWorkerFailing
        expr: |
          max by (worker) (mnemolog_worker_failing) == 1
          or
          (
            sum by (worker) (rate(mnemolog_batch_duration_seconds_count{outcome="failed"}[5m]))
            / sum by (worker) (rate(mnemolog_batch_duration_seconds_count[5m]))
          ) > 0.5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.worker }} keeps failing. Nothing is lost; its log gives the cause."

      - alert: MnemologLogUnreadable
        expr: min(mnemolog_log_readable) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The log does not answer, so saves fail."

      # Without the log no lag can be read, and one alert is enough.
      - alert: MnemologStoreUnreadable
        expr: min by (worker) (mnemolog_worker_readable) == 0 unless on () min(mnemolog_log_readable) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The store of {{ $labels.worker }} does not answer. Its writes wait in the log."

      - alert: MnemologSpaceParked
        expr: max by (worker) (mnemolog_parked_spaces) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.worker }} has stopped {{ $value }} space(s). See `mnemolog parked`."

      - alert: MnemologMalformedRecords
        expr: max(delta(mnemolog_log_malformed[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "A producer is writing records that are no events. See `mnemolog parked`."

      - alert: MnemologReadsFailing
        expr: |
          sum by (tier) (rate(mnemolog_read_duration_seconds_count{outcome="failed"}[5m]))
          / sum by (tier) (rate(mnemolog_read_duration_seconds_count[5m])) > 0.05
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of {{ $labels.tier }} reads fail."

      - alert: MnemologWritesFailing
        expr: |
          sum(rate(mnemolog_write_duration_seconds_count{outcome="failed"}[5m]))
          / sum(rate(mnemolog_write_duration_seconds_count[5m])) > 0.01
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of writes fail."

      - alert: MnemologReadsDegraded
        expr: |
          sum by (tier) (rate(mnemolog_read_duration_seconds_count{outcome="degraded"}[5m]))
          / sum by (tier) (rate(mnemolog_read_duration_seconds_count[5m])) > 0.1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of {{ $labels.tier }} reads go without a model or the vectors."

      - alert: MnemologReadsSlow
        expr: histogram_quantile(0.95, sum by (tier, le) (rate(mnemolog_read_duration_seconds_bucket[5m]))) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "One in twenty {{ $labels.tier }} reads takes over a second."

      - alert: MnemologTokenCapNear
        expr: sum(max by (worker) (mnemolog_enricher_tokens_today)) / min(mnemolog_enricher_token_cap) > 0.9
        labels: {severity: warning}
        annotations:
          summary: "The enrichers have used {{ $value | humanizePercentage }} of today's tokens, and stop at the cap."

      - alert: MnemologSilent
        expr: absent(mnemolog_log_readable)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No mnemolog process is reporting, so no other alert can fire."
