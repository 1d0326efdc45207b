groups:
  - name: pockmark
    rules:
      - alert: CameraSilent
        expr: time() - pockmark_source_heard_timestamp_seconds > 300 or pockmark_source_up == 0
        for: 5m
        annotations:
          summary: "Nothing is coming from {{ $labels.source }} at {{ $labels.rig }}"
      - alert: SpoolGrowing
        expr: pockmark_spool_photos > 20 and deriv(pockmark_spool_photos[10m]) > 0
        for: 15m
        annotations:
          summary: "Photos at {{ $labels.rig }} come faster than they are counted"
      - alert: PhotosFailing
        expr: >
          sum by (rig, source) (increase(pockmark_results_total{status=~"error|retake"}[15m])) > 5
          and sum by (rig, source) (increase(pockmark_results_total{status=~"error|retake"}[15m]))
          > 0.2 * sum by (rig, source) (increase(pockmark_results_total[15m]))
        annotations:
          summary: "Over a fifth of the photos from {{ $labels.source }} at {{ $labels.rig }} get no count"
      - alert: PartFailing
        expr: pockmark_trouble == 1
        for: 5m
        annotations:
          summary: "The {{ $labels.part }} is failing for {{ $labels.rig }}"
      - alert: ServiceDown
        expr: up == 0 or haproxy_backend_active_servers{proxy=~"triton|uploads|web"} == 0
        for: 2m
        annotations:
          summary: "{{ or $labels.proxy $labels.job }} is down"
      - alert: DiskFilling
        expr: >
          pockmark_store_free_bytes < 0.1 * pockmark_store_total_bytes
          or predict_linear(pockmark_store_free_bytes[6h], 2 * 86400) < 0
          or pockmark_spool_free_bytes < 5e9
        for: 15m
        annotations:
          summary: "The disk of {{ or $labels.rig \"the store\" }} is nearly full, or will be within two days"
