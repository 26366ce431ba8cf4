# Sluice on a three-node NATS cluster, in front of the simulated provider.
#
#   docker compose up --scale worker=4
#
# The secrets below have public defaults, so ports are published on 127.0.0.1
# only. Set your own in .env before you change that: see docs/operations.md.
name: sluice

x-nats: &nats
  image: nats:2.15.3-alpine
  command: [nats-server, --config, /etc/nats/cluster.conf]
  restart: unless-stopped
  stop_grace_period: 30s
  healthcheck:
    test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8222/healthz"]
    interval: 5s
    start_period: 2m

x-nats-environment: &nats-environment
  NATS_LISTEN: 0.0.0.0:4222
  NATS_CLUSTER_LISTEN: 0.0.0.0:6222
  NATS_MONITOR_LISTEN: 127.0.0.1:8222
  NATS_STORE_DIR: /data
  NATS_ROUTES: >-
    ["nats://route:${NATS_ROUTE_PASSWORD:-demo-route}@nats-1:6222",
    "nats://route:${NATS_ROUTE_PASSWORD:-demo-route}@nats-2:6222",
    "nats://route:${NATS_ROUTE_PASSWORD:-demo-route}@nats-3:6222"]
  NATS_ROUTE_PASSWORD: ${NATS_ROUTE_PASSWORD:-demo-route}
  NATS_SLUICE_PASSWORD: ${NATS_SLUICE_PASSWORD:-demo-sluice}
  NATS_SHOP_PASSWORD: ${NATS_SHOP_PASSWORD:-demo-shop}
  NATS_REPORTS_PASSWORD: ${NATS_REPORTS_PASSWORD:-demo-reports}

x-sluice: &sluice
  build: .
  command: [serve]
  restart: unless-stopped
  stop_grace_period: 45s # above SLUICE_DRAIN
  # A folder, since a mounted file would not follow an editor that saves by renaming.
  volumes: ["./deploy/policy:/etc/sluice:ro"]
  depends_on: [nats-1, nats-2, nats-3]
  healthcheck:
    test: [CMD, /sluice, status]
    interval: 10s
    start_period: 2m

x-sluice-environment: &sluice-environment
  SLUICE_POLICY: /etc/sluice/policy.yaml
  SLUICE_NATS_URL: "nats://sluice:${NATS_SLUICE_PASSWORD:-demo-sluice}@nats-1:4222,\
    nats://sluice:${NATS_SLUICE_PASSWORD:-demo-sluice}@nats-2:4222,\
    nats://sluice:${NATS_SLUICE_PASSWORD:-demo-sluice}@nats-3:4222"
  SLUICE_REPLICAS: 3
  SLUICE_DRAIN: 30s
  SLUICE_ADMIN_LISTEN: 0.0.0.0:8081
  SLUICE_ADMIN_TOKEN: ${SLUICE_ADMIN_TOKEN:-demo-admin-token}

services:
  nats-1:
    <<: *nats
    environment: {<<: *nats-environment, NATS_NAME: nats-1}
    volumes: ["./deploy/nats:/etc/nats:ro", "nats-1:/data"]
    ports: ["127.0.0.1:4222:4222"]

  nats-2:
    <<: *nats
    environment: {<<: *nats-environment, NATS_NAME: nats-2}
    volumes: ["./deploy/nats:/etc/nats:ro", "nats-2:/data"]
    ports: ["127.0.0.1:4223:4222"]

  nats-3:
    <<: *nats
    environment: {<<: *nats-environment, NATS_NAME: nats-3}
    volumes: ["./deploy/nats:/etc/nats:ro", "nats-3:/data"]
    ports: ["127.0.0.1:4224:4222"]

  ingress:
    <<: *sluice
    environment:
      <<: *sluice-environment
      SLUICE_ROLES: ingress
      SLUICE_LISTEN: 0.0.0.0:8080
      SHOP_KEY: ${SHOP_KEY:-demo-shop-key}
    ports:
      - 127.0.0.1:8080:8080 # the API
      - 127.0.0.1:8081:8081 # the dashboard

  dispatcher:
    <<: *sluice
    environment:
      <<: *sluice-environment
      SLUICE_ROLES: dispatcher
    deploy: {replicas: 2} # one is active, and the other stands by

  worker:
    <<: *sluice
    environment:
      <<: *sluice-environment
      SLUICE_ROLES: worker # providers' keys belong here, and nowhere else
    deploy: {replicas: 2}

  # Not a model: it makes up its answers, and refuses calls above its limit as a real one would.
  simulated-provider:
    build: .
    command: [simulate, --listen, "0.0.0.0:9090", --rpm, "600", --latency, 200ms, --token-interval, 20ms]
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    volumes: ["./deploy/prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]
    ports: ["127.0.0.1:9090:9090"]

  grafana:
    image: grafana/grafana:12.1.0
    restart: unless-stopped
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:-demo-grafana}
    volumes: ["./deploy/grafana/provisioning:/etc/grafana/provisioning:ro", "grafana:/var/lib/grafana"]
    ports: ["127.0.0.1:3000:3000"]
    depends_on: [prometheus]

volumes:
  nats-1:
  nats-2:
  nats-3:
  prometheus:
  grafana:
