# Goes in /etc/grafana/provisioning/dashboards/, with the folder dashboards/ at the path below.
apiVersion: 1
providers:
  - name: graphsvc
    folder: graphsvc
    type: file
    options:
      path: /var/lib/grafana/dashboards/graphsvc
