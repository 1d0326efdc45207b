# A site. Run `pockmark site init` once, then `docker compose up -d`. See docs/operations.md.
name: pockmark
include: [build/tritons.compose.yml]

x-app: &app
  extends: {file: build/base.compose.yml, service: hardened}
  build: {context: ., dockerfile: build/app.Dockerfile}
  user: "1000:1000"
  init: true
  environment: &database
    POCKMARK_DATABASE_PASSWORD_FILE: /run/secrets/database_password
  secrets: [database_password]
  volumes: ["store:/store"]
  depends_on:
    migrate: {condition: service_completed_successfully}

x-through-the-gateway: &through-the-gateway
  POCKMARK_TOKEN_FILE: /run/secrets/site_token
  POCKMARK_CA: /run/secrets/ca

services:
  gateway:
    extends: {file: build/base.compose.yml, service: gateway}
    command: [haproxy, -W, -db, -f, /gateway/common.cfg, -f, /gateway/gateway.cfg, -f, /site/servers.cfg]

  postgres:
    extends: {file: build/base.compose.yml, service: hardened}
    image: postgres:15.18-bookworm
    user: postgres
    shm_size: 512mb
    command: [postgres, -c, listen_addresses=0.0.0.0, -c, max_connections=200]
    environment:
      POSTGRES_USER: pockmark
      POSTGRES_PASSWORD_FILE: /run/secrets/database_password
      POSTGRES_INITDB_ARGS: --locale=C.UTF-8 --data-checksums --auth=scram-sha-256
    secrets: [database_password]
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, -q, -h, 127.0.0.1, -U, pockmark]
      interval: 5s
      start_period: 1m

  # Makes the store, or brings it up to this release's format, before anything uses it.
  migrate:
    <<: *app
    restart: "no"
    command: [pockmark, create, /store, --database, "postgresql://pockmark@postgres:5432/pockmark"]
    depends_on:
      postgres: {condition: service_healthy}

  uploads:
    <<: *app
    command: [pockmark, receive, /store, --host, 0.0.0.0]
    environment:
      <<: *database
      POCKMARK_PASSWORD_FILE: /run/secrets/web_password
    secrets: [database_password, web_password]
    healthcheck:
      test: [CMD, python, -c, "import socket; socket.create_connection(('127.0.0.1', 8002), 5)"]
      interval: 10s

  web:
    <<: *app
    command: [pockmark, web, /store, --host, 0.0.0.0, --model, "${POCKMARK_MODEL:-weevil-synthetic}", --server, "https://gateway:8443"]
    environment:
      <<: [*database, *through-the-gateway]
      POCKMARK_PASSWORD_FILE: /run/secrets/web_password
    secrets: [database_password, web_password, site_token, ca]
    depends_on:
      migrate: {condition: service_completed_successfully}
      gateway: {condition: service_healthy}
      triton-cpu: {condition: service_healthy, required: false}
      triton-gpu0: {condition: service_healthy, required: false}
    healthcheck:
      test: [CMD, python, -c, "import socket; socket.create_connection(('127.0.0.1', 8000), 5)"]
      interval: 10s
      start_period: 1m

  ingest:
    <<: *app
    command: [pockmark, ingest, /run/secrets/ingest.yaml]
    environment:
      <<: [*database, *through-the-gateway]
    # The settings are a secret, since a camera's URL may hold its password.
    secrets: [database_password, site_token, ca, ingest.yaml]
    networks: [inside, outside]
    stop_grace_period: 20s
    volumes:
      - store:/store
      - spool:/spool
      - {type: bind, source: ./site/incoming, target: /incoming, read_only: true}
    healthcheck:
      test: [CMD, python, -c, "import socket; socket.create_connection(('127.0.0.1', 9464), 5)"]
      interval: 10s

  # For `docker compose run --rm tools pockmark ...`
  tools:
    <<: *app
    profiles: [tools]
    restart: "no"
    command: [pockmark, --help]
    environment:
      <<: [*database, *through-the-gateway]
    secrets: [database_password, site_token, ca]
    volumes: ["store:/store", "${POCKMARK_BACKUPS:-backups}:/backups"]

  prometheus:
    extends: {file: build/base.compose.yml, service: hardened}
    profiles: [monitoring]
    image: prom/prometheus:v3.5.0
    user: nobody
    entrypoint: [prometheus]
    command: [--config.file=/monitoring/prometheus.yml, --storage.tsdb.path=/prometheus, --web.listen-address=0.0.0.0:9090]
    secrets: [web_password]
    volumes:
      - metrics:/prometheus
      - {type: bind, source: ./build/monitoring, target: /monitoring, read_only: true}
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9090/-/ready"]
      interval: 10s

  # It has no accounts: whoever the gateway lets in may look, and change nothing.
  grafana:
    extends: {file: build/base.compose.yml, service: hardened}
    profiles: [monitoring]
    image: grafana/grafana:12.1.1
    user: "472"
    environment:
      GF_PATHS_PROVISIONING: /monitoring/grafana
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /monitoring/grafana/dashboards/pockmark.json
      GF_SERVER_ROOT_URL: "%(protocol)s://%(domain)s/grafana/"
      GF_SERVER_SERVE_FROM_SUB_PATH: "true"
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_BASIC_ENABLED: "false"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_SECURITY_DISABLE_GRAVATAR: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
      GF_NEWS_NEWS_FEED_ENABLED: "false"
    volumes:
      - {type: bind, source: ./build/monitoring, target: /monitoring, read_only: true}
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:3000/grafana/api/health"]
      interval: 10s
      start_period: 1m

secrets:
  ca: {file: site/ca.pem}
  database_password: {file: site/secrets/database_password}
  ingest.yaml: {file: site/ingest.yaml}
  site_token: {file: site/secrets/site_token}
  web_password: {file: site/secrets/web_password}

volumes:
  backups: {}
  database: {}
  metrics: {}
  spool: {}
  store: {}
