# Shared mode. Put QRCHUB_TOKEN, POSTGRES_PASSWORD and REDIS_PASSWORD in .env; see docs/service.md.
name: qrchub

x-qrchub: &qrchub
  build: .
  init: true
  restart: unless-stopped
  depends_on:
    postgres: { condition: service_healthy }
    redis: { condition: service_healthy }

x-connections: &connections
  QRCHUB_DATABASE_URL: postgresql://qrchub:${POSTGRES_PASSWORD:?set it in .env}@postgres/qrchub
  QRCHUB_BROKER_URL: redis://:${REDIS_PASSWORD:?set it in .env}@redis/0

services:
  api:
    <<: *qrchub
    command: [serve, --host, 0.0.0.0, --port, "8000"]
    environment:
      <<: *connections
      QRCHUB_TOKEN: ${QRCHUB_TOKEN:?set it in .env}
      QRCHUB_ALLOWED_HOSTS: ${QRCHUB_ALLOWED_HOSTS:-}
      QRCHUB_MEMORY_LIMIT: ${QRCHUB_MEMORY_LIMIT:-}
    ports: ["127.0.0.1:8000:8000"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/healthz')"]
      interval: 10s

  worker:
    <<: *qrchub
    command: [worker]
    environment:
      <<: *connections
      QRCHUB_CORES: ${QRCHUB_CORES:-}
      QRCHUB_IBM_KEY: ${QRCHUB_IBM_KEY:-}
      QRCHUB_IBM_INSTANCE: ${QRCHUB_IBM_INSTANCE:-}
    volumes: ["kernels:/var/lib/qrchub"]

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: qrchub
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, qrchub]
      interval: 5s

  # Nothing here needs to last: lost messages are published again from the database.
  redis:
    image: redis:8
    restart: unless-stopped
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD:?set it in .env}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?set it in .env}
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 5s

volumes:
  kernels:
  postgres:
