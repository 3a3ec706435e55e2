apiVersion: 1
datasources:
  - name: Prometheus
    uid: sed-prometheus # the dashboards reference this uid
    type: prometheus
    access: proxy
    url: http://127.0.0.1:9090
    isDefault: true
    jsonData: {timeInterval: 5s}
