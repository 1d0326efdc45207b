global:
  scrape_interval: 10s
  evaluation_interval: 30s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: gateway
    static_configs: [{targets: ["gateway:8405"]}]
  - job_name: ingest
    static_configs: [{targets: ["ingest:9464"], labels: {rig: site}}]
  # The store's disk, and what each remote rig has reported.
  - job_name: uploads
    basic_auth: {username: prometheus, password_file: /run/secrets/web_password}
    static_configs: [{targets: ["uploads:8002"]}]
