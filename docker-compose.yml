# The whole site on one host. docs/deployment.md says how to make the secrets in .env.
name: lookupsite

x-site: &site
  build: .
  init: true
  restart: unless-stopped
  environment:
    LOOKUPSITE_URL: ${LOOKUPSITE_URL:-http://localhost:8000}
    LOOKUPSITE_PROXIES: ${LOOKUPSITE_PROXIES:-0}
    LOOKUPSITE_SECRET_KEY: ${LOOKUPSITE_SECRET_KEY:?Set it in .env}
    LOOKUPSITE_DATABASE_URL: postgres://lookupsite:${POSTGRES_PASSWORD:?Set it in .env}@postgres/lookupsite
    LOOKUPSITE_BROKER_URL: redis://:${REDIS_PASSWORD:?Set it in .env}@redis/0
    LOOKUPSITE_FILES_URL: s3://lookupsite
    LOOKUPSITE_S3_ENDPOINT: http://s3:8333
    LOOKUPSITE_S3_PUBLIC_ENDPOINT: ${LOOKUPSITE_S3_PUBLIC_ENDPOINT:-http://localhost:8333}
    LOOKUPSITE_MAIL_URL: ${LOOKUPSITE_MAIL_URL:-smtp://mail:1025}
    LOOKUPSITE_MAIL_FROM: ${LOOKUPSITE_MAIL_FROM:-lookupsite@localhost}
    LOOKUPSITE_LOG_FORMAT: json
    LOOKUPSITE_LOG_LEVEL: info
    AWS_ACCESS_KEY_ID: lookupsite
    AWS_SECRET_ACCESS_KEY: ${S3_PASSWORD:?Set it in .env}
    AWS_DEFAULT_REGION: us-east-1
  depends_on:
    setup: {condition: service_completed_successfully}
    redis: {condition: service_healthy}

x-alive: &alive
  # The supervising process touches this file every few seconds.
  test: [CMD-SHELL, "find /data/alive -mmin -1 | grep -q ."]
  interval: 10s
  start_period: 5m

services:
  setup:
    <<: *site
    command: [sh, -c, "lookupsite migrate && lookupsite prepare_bucket"]
    restart: on-failure
    depends_on:
      postgres: {condition: service_healthy}
      s3: {condition: service_healthy}

  web:
    <<: *site
    command: [lookupsite, serve, --only, web, --host, 0.0.0.0]
    ports: ["127.0.0.1:8000:8000"]
    healthcheck:
      <<: *alive
      test:
        - CMD
        - python
        - -c
        - import urllib.request as web; web.urlopen("http://127.0.0.1:8000/healthz?only=web")

  worker:
    <<: *site
    command: [lookupsite, serve, --only, workers]
    healthcheck: *alive

  scheduler:
    <<: *site
    command: [lookupsite, serve, --only, scheduler]
    healthcheck: *alive

  postgres:
    image: postgres:17
    restart: unless-stopped
    command: [postgres, -c, max_connections=300]
    environment:
      POSTGRES_USER: lookupsite
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set it in .env}
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, lookupsite]
      interval: 5s

  redis:
    image: redis:7
    restart: unless-stopped
    # It only wakes workers, so nothing in it needs to be kept.
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD:?Set it in .env}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?Set it in .env}
    healthcheck:
      test: [CMD-SHELL, "redis-cli ping | grep -q PONG"]
      interval: 5s

  s3:
    image: chrislusf/seaweedfs:4.48
    restart: unless-stopped
    command: [server, -s3, -dir=/data, -ip.bind=0.0.0.0, -master.telemetry=false]
    environment:
      AWS_ACCESS_KEY_ID: lookupsite
      AWS_SECRET_ACCESS_KEY: ${S3_PASSWORD:?Set it in .env}
    ports: ["127.0.0.1:8333:8333"]
    volumes: ["files:/data"]
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8333/healthz"]
      interval: 5s
      start_period: 1m

  mail:
    image: axllent/mailpit:v1.27
    restart: unless-stopped
    environment:
      MP_DISABLE_VERSION_CHECK: "true"
    ports: ["127.0.0.1:8025:8025"]
    healthcheck:
      test: [CMD, /mailpit, readyz]
      interval: 10s

volumes:
  database:
  files:
