# What the other Compose files extend.
services:
  hardened:
    restart: unless-stopped
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    logging: {driver: local}
    networks: [inside]

  triton:
    extends: hardened
    build: {context: .., dockerfile: build/Dockerfile}
    user: "1000:1000"
    init: true
    shm_size: 4gb
    stop_grace_period: 30s
    entrypoint: [/opt/nvidia/nvidia_entrypoint.sh]
    command: [pockmark, serve, --watch, /models, --host, 0.0.0.0, --device, cuda]
    environment: {POCKMARK_CACHE: /cache}
    volumes:
      - {type: bind, source: ../site/models, target: /models, read_only: true}
    healthcheck:
      # Triton opens its port once its models are loaded. A first start on a GPU builds engines.
      test: [CMD, python, -c, "import socket; socket.create_connection(('127.0.0.1', 8001), 5)"]
      interval: 10s
      start_period: 30m

  gateway:
    extends: hardened
    image: haproxy:2.6.22-alpine
    user: haproxy
    read_only: true
    ports: ["${POCKMARK_PORT:-8443}:8443"]
    networks: [inside, outside]
    volumes:
      - {type: bind, source: ./gateway, target: /gateway, read_only: true}
      - {type: bind, source: ../site/gateway, target: /site, read_only: true}
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8405/healthz"]
      interval: 10s
