# What graphsvc has found. Leave GraphsvcIncidentOpen out if the service notifies Alertmanager itself.
groups:
  - name: graphsvc-verdicts
    rules:
      - alert: GraphsvcIncidentOpen
        expr: graphsvc_incident_info{muted="false"}
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }} on {{ $labels.root }} harms job {{ $labels.hpc_job }}."
          url: http://127.0.0.1:8400/incidents/{{ $labels.incident }}  # use your public_url
      - alert: GraphsvcHostFaulty
        expr: graphsvc_host_fitness{fitness="faulty"}
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Keep jobs off {{ $labels.Hostname }}. `graphsvc hosts` says why.
