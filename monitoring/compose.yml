# Prometheus at 127.0.0.1:9090 and Grafana at 127.0.0.1:3000. See docs/monitoring.md.
#
#   GRAFANA_PASSWORD=... docker compose -f monitoring/compose.yml up -d
#
# Both use the host's network, because ranks listen on the host's loopback.
name: sed_dist

services:
  prometheus:
    image: prom/prometheus:v3.5.0
    network_mode: host
    restart: unless-stopped
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --web.listen-address=127.0.0.1:9090
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./alerts.yml:/etc/prometheus/alerts.yml:ro
      - type: bind
        source: ${SED_TARGETS:-${XDG_STATE_HOME:-${HOME}/.local/state}/sed_dist/targets}
        target: /etc/prometheus/targets
        read_only: true
        bind: {create_host_path: false} # Docker would create it owned by root, so runs could not write to it
      - prometheus:/prometheus

  grafana:
    image: grafana/grafana:12.1.0
    network_mode: host
    restart: unless-stopped
    environment:
      GF_SERVER_HTTP_ADDR: 127.0.0.1
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?set the password of the Grafana user admin}
      GF_FEATURE_TOGGLES_ENABLE: prometheusSpecialCharsInLabelValues # escapes quotes in a run's name
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/training.json
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana

volumes:
  prometheus:
  grafana:
