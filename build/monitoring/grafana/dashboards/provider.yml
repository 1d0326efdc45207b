apiVersion: 1
providers:
  - {name: pockmark, type: file, options: {path: /monitoring/grafana/dashboards}}
