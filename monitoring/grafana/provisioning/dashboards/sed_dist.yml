apiVersion: 1
providers:
  - name: sed_dist
    type: file
    options: {path: /etc/grafana/dashboards}
