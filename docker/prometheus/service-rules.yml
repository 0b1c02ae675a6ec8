# Whether graphsvc can still tell you of a fault. docs/runbook.md says what to do about each.
groups:
  - name: graphsvc-service
    rules:
      - alert: GraphsvcAbsent
        expr: absent(graphsvc_last_cycle_timestamp_seconds)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: graphsvc is not being scraped, so its silence is no all-clear.
      - alert: GraphsvcNotDiagnosing
        expr: time() - graphsvc_last_cycle_timestamp_seconds > 300
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: graphsvc at {{ $labels.instance }} makes no diagnosis. /readyz names the cause.
      - alert: GraphsvcSourceFailing
        expr: graphsvc_source_up == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: graphsvc cannot read its source {{ $labels.source }}.
      - alert: GraphsvcDestinationFailing
        expr: graphsvc_destination_up == 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.destination }} is not taking graphsvc's notifications."
      - alert: GraphsvcPushesTurnedAway
        expr: increase(graphsvc_pushes_total{outcome="busy"}[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: graphsvc turns away {{ $labels.kind }} pushes. Check Neo4j and the disk.
      - alert: GraphsvcBreakerTripped
        expr: graphsvc_breaker_tripped == 1
        labels: {severity: warning}
        annotations:
          summary: graphsvc takes no action until a person resets its breaker.
