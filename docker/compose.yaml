# Needs NEO4J_PASSWORD and GRAPHSVC_TOKEN, in the environment or in docker/.env.
name: graphsvc

x-graphsvc: &graphsvc
  image: graphsvc:local
  pull_policy: build
  build:
    context: ..
    dockerfile: docker/Dockerfile
  environment:
    GRAPHSVC_NEO4J_URI: bolt://neo4j:7687
    GRAPHSVC_NEO4J_PASSWORD: ${NEO4J_PASSWORD:?set NEO4J_PASSWORD, of 8 or more letters and digits}
    GRAPHSVC_NEO4J_BROWSER: http://127.0.0.1:7474/browser/
    GRAPHSVC_TOKEN: ${GRAPHSVC_TOKEN:?set GRAPHSVC_TOKEN}
  depends_on:
    neo4j:
      condition: service_healthy
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  healthcheck:
    test:
      - CMD
      - python
      - -c
      - import urllib.request as r; r.urlopen('http://127.0.0.1:8400/healthz', timeout=5)
    interval: 30s
    start_period: 2m

services:
  neo4j:
    image: neo4j:5.26-community
    restart: unless-stopped
    environment:
      NEO4J_AUTH: neo4j/${NEO4J_PASSWORD:?set NEO4J_PASSWORD, of 8 or more letters and digits}
      NEO4J_server_memory_heap_max__size: 1536m
      NEO4J_server_memory_pagecache_size: 512m
      NEO4J_dbms_usage__report_enabled: "false"
      NEO4J_client_allow__telemetry: "false"
      NEO4J_server_bolt_telemetry_enabled: "false"
      NEO4J_db_tx__log_rotation_retention__policy: 256M size
    ports: ["127.0.0.1:7474:7474", "127.0.0.1:7687:7687"]
    volumes: ["neo4j:/data"]
    stop_grace_period: 1m
    healthcheck:
      test: [CMD, wget, --quiet, --output-document=/dev/null, "http://127.0.0.1:7474"]
      interval: 5s
      start_period: 3m

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]

  graphsvc:
    <<: *graphsvc
    restart: unless-stopped
    command: [serve, --host, 0.0.0.0, --config, /etc/graphsvc/graphsvc.toml]
    ports: ["${GRAPHSVC_BIND:-127.0.0.1}:8400:8400"]
    volumes: ["./graphsvc.toml:/etc/graphsvc/graphsvc.toml:ro", "graphsvc:/var/lib/graphsvc"]
    stop_grace_period: 1m

  demo:
    <<: *graphsvc
    profiles: [demo]
    command: [demo, --host, 0.0.0.0, --port, "8400", --no-browser]
    ports: ["127.0.0.1:8410:8400"]
    volumes: ["demo:/var/lib/graphsvc"]

volumes:
  neo4j:
  prometheus:
  graphsvc:
  demo:
