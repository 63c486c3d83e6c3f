# A fleet on one Linux host:
#
#   docker compose up --detach --wait --scale worker=3
#   docker compose exec api cat /run/toolfleet/admin-token
#
# The dashboard is on http://127.0.0.1:8000 and Flower on http://127.0.0.1:5555. See docs/operations.md.

x-confined: &confined
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging: {driver: json-file, options: {max-size: 20m, max-file: "5"}}

x-after-redis: &after-redis
  # `init` builds the image.
  pull_policy: never
  depends_on:
    redis: {condition: service_healthy}

x-toolfleet: &toolfleet
  <<: [*confined, *after-redis]
  image: ${TOOLFLEET_IMAGE:-toolfleet:local}
  init: true
  tmpfs: [/tmp]
  volumes: ["credentials:/run/toolfleet:ro"]
  environment:
    TOOLFLEET_REDIS_URL_FILE: /run/toolfleet/redis-url
    # These are passed on from your shell or .env, if they are set there.
    TOOLFLEET_LEASE_SECONDS:
    TOOLFLEET_RETENTION:
    TOOLFLEET_LOG_FORMAT:
    TOOLFLEET_LOG_LEVEL:

x-health: &health {interval: 30s, timeout: 30s, start_period: 60s}

x-fetch: &fetch "import sys, urllib.request as r; r.build_opener(r.ProxyHandler({})).open(sys.argv[1])"

services:
  # Makes the Redis password and the first admin token, once.
  init:
    <<: *confined
    image: ${TOOLFLEET_IMAGE:-toolfleet:local}
    pull_policy: never
    build:
      context: .
      dockerfile: deploy/Dockerfile
      args:
        PYTHON_IMAGE:
    command: [python, /opt/toolfleet/first_start.py, /run/toolfleet]
    user: root
    restart: "no"
    network_mode: none
    volumes: ["credentials:/run/toolfleet"]

  redis:
    <<: *confined
    image: ${REDIS_IMAGE:-redis:8}
    user: redis
    command: [redis-server, /etc/toolfleet-redis.conf, --dir, /data, --include, /run/toolfleet/redis-password.conf]
    depends_on:
      init: {condition: service_completed_successfully}
    volumes:
      - redis:/data
      - credentials:/run/toolfleet:ro
      - ./deploy/redis.conf:/etc/toolfleet-redis.conf:ro
    ports: ["${TOOLFLEET_REDIS_LISTEN:-127.0.0.1:6380}:6379"]
    healthcheck:
      test: REDISCLI_AUTH=$$(cat /run/toolfleet/redis-password) redis-cli ping | grep -q PONG
      interval: 3s
      start_period: 5m

  scheduler:
    <<: *toolfleet
    command: [toolfleet, scheduler]
    healthcheck: {<<: *health, test: [CMD, toolfleet, probe, scheduler]}

  worker:
    <<: *after-redis
    extends: {file: deploy/compose.workers.yaml, service: worker}
    environment:
      TOOLFLEET_REDIS_URL_FILE: /run/toolfleet/redis-url
    volumes: ["credentials:/run/toolfleet:ro"]

  proxy:
    <<: *after-redis
    extends: {file: deploy/compose.workers.yaml, service: proxy}

  api:
    <<: *toolfleet
    command: [toolfleet, serve, --host, 0.0.0.0, --admin-token-file, /run/toolfleet/admin-token]
    ports: ["${TOOLFLEET_API_LISTEN:-127.0.0.1:8000}:8000"]
    healthcheck: {<<: *health, test: [CMD, python, -c, *fetch, "http://127.0.0.1:8000/readyz"]}

  flower:
    <<: *toolfleet
    command: [toolfleet, flower, --host, 0.0.0.0]
    ports: ["${TOOLFLEET_FLOWER_LISTEN:-127.0.0.1:5555}:5555"]
    healthcheck: {<<: *health, test: [CMD, python, -c, *fetch, "http://127.0.0.1:5555/healthcheck"]}

volumes:
  redis:
  credentials:
