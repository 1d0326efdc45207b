# For `promtool test rules`. Each ailing series has a healthy twin, which must raise nothing.
rule_files: [../build/monitoring/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'pockmark_source_heard_timestamp_seconds{rig="bad",source="a"}', values: 0x40}
      - {series: 'pockmark_source_heard_timestamp_seconds{rig="good",source="a"}', values: 0+60x40}
      - {series: 'pockmark_spool_photos{rig="bad"}', values: 0+10x40}
      - {series: 'pockmark_spool_photos{rig="draining"}', values: 900-10x40}
      - {series: 'pockmark_results_total{rig="bad",source="a",status="error"}', values: 0+1x40}
      - {series: 'pockmark_results_total{rig="good",source="a",status="error"}', values: 0+1x40}
      - {series: 'pockmark_results_total{rig="good",source="a",status="ok"}', values: 0+30x40}
      - {series: 'pockmark_trouble{rig="bad",part="store"}', values: 1x40}
      - {series: 'pockmark_trouble{rig="good",part="store"}', values: 0x37 1 1 0}
      - {series: 'haproxy_backend_active_servers{proxy="triton"}', values: 0x40}
      - {series: 'haproxy_backend_active_servers{proxy="grafana"}', values: 0x40}
      - {series: 'pockmark_store_free_bytes{job="uploads"}', values: 900e9-1e9x40}
      - {series: 'pockmark_store_total_bytes{job="uploads"}', values: 1000e9x40}
      - {series: 'pockmark_spool_free_bytes{rig="good"}', values: 50e9x40}
    promql_expr_test:
      - expr: count by (alertname, rig, proxy) (ALERTS{alertstate="firing"})
        eval_time: 39m
        exp_samples:
          - {labels: '{alertname="CameraSilent",rig="bad"}', value: 1}
          - {labels: '{alertname="SpoolGrowing",rig="bad"}', value: 1}
          - {labels: '{alertname="PhotosFailing",rig="bad"}', value: 1}
          - {labels: '{alertname="PartFailing",rig="bad"}', value: 1}
          - {labels: '{alertname="ServiceDown",proxy="triton"}', value: 1}
          - {labels: '{alertname="DiskFilling"}', value: 1}
