# Builds the dashboards, and checks them and the container files.
channels: [conda-forge, nodefaults]
dependencies:
  - docker-compose
  - python=3.15
  - pip
  - pip:
      - grafana-foundation-sdk==1769699379!11.6.0
