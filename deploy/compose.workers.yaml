# One host's workers. compose.yaml builds on this file. Alone, it adds a host to a fleet:
#
#   docker build -f deploy/Dockerfile -t toolfleet:local .
#   $EDITOR deploy/secrets/redis-url
#   docker compose -f deploy/compose.workers.yaml up --detach --scale worker=2
#
# See docs/operations.md.

x-on-the-host: &on-the-host
  image: ${TOOLFLEET_IMAGE:-toolfleet:local}
  # Whoever has the engine's socket is root on the host anyway, and the proxy must open the workers' files.
  user: root
  init: true
  restart: unless-stopped
  security_opt: ["no-new-privileges:true"]
  logging: {driver: json-file, options: {max-size: 20m, max-file: "5"}}

# Tools run in containers beside the worker's, and the engine resolves their mounts on the host.
# So this folder has the same path on both sides.
x-host-folder: &host-folder ${TOOLFLEET_HOST_DIR:-/var/lib/toolfleet}:${TOOLFLEET_HOST_DIR:-/var/lib/toolfleet}

services:
  worker:
    <<: *on-the-host
    command: [toolfleet, worker]
    environment:
      TOOLFLEET_REDIS_URL_FILE: /run/toolfleet-secrets/redis-url
      TOOLFLEET_SECRETS_FILE: /run/toolfleet-secrets/worker.env
      TOOLFLEET_SANDBOX: docker
      TOOLFLEET_CACHE_DIR: ${TOOLFLEET_HOST_DIR:-/var/lib/toolfleet}/cache
      TOOLFLEET_STATE_DIR: ${TOOLFLEET_HOST_DIR:-/var/lib/toolfleet}/state
      # These are passed on from your shell or .env, if they are set there.
      TOOLFLEET_CONCURRENCY:
      TOOLFLEET_QUEUES:
      TOOLFLEET_POOL_SIZE:
      TOOLFLEET_CONTAINER_RUNTIME:
      TOOLFLEET_LEASE_SECONDS:
      TOOLFLEET_RETENTION:
      TOOLFLEET_LOG_FORMAT:
      TOOLFLEET_LOG_LEVEL:
      OTEL_EXPORTER_OTLP_ENDPOINT:
    volumes:
      - *host-folder
      - ${TOOLFLEET_ENGINE_SOCKET:-/var/run/docker.sock}:/var/run/docker.sock
      - ./secrets:/run/toolfleet-secrets:ro
    stop_grace_period: 45s
    healthcheck: {test: [CMD, toolfleet, probe, worker], interval: 30s, timeout: 30s, start_period: 60s}

  # Tools with a host list reach the network through it, so their connections survive the loss of a worker.
  proxy:
    <<: *on-the-host
    command: [toolfleet, proxy]
    environment:
      TOOLFLEET_CACHE_DIR: ${TOOLFLEET_HOST_DIR:-/var/lib/toolfleet}/cache
      TOOLFLEET_LOG_FORMAT:
    volumes: [*host-folder]
    read_only: true
    cap_drop: [ALL]
    cap_add: [DAC_OVERRIDE]
    healthcheck: {test: [CMD, toolfleet, probe, proxy], interval: 30s, timeout: 30s, start_period: 60s}
