# The API, workers, PostgreSQL and Redis. See docs/deployment.md for the three secrets in .env.
name: tenfold

x-stores: &stores
  TENFOLD_DATABASE_URL: postgresql://tenfold:${POSTGRES_PASSWORD:?set it in .env}@postgres:5432/tenfold
  TENFOLD_BROKER_URL: redis://:${REDIS_PASSWORD:?set it in .env}@redis:6379/0

x-tenfold: &tenfold
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 30s
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  volumes: ["kernels:/var/cache/tenfold"]
  depends_on:
    postgres: {condition: service_healthy}
    redis: {condition: service_healthy}

services:
  api:
    <<: *tenfold
    command: [serve, --host, 0.0.0.0, --port, "8000", --processes, "${API_PROCESSES:-2}"]
    environment:
      <<: *stores
      TENFOLD_API_KEY: ${TENFOLD_API_KEY:?set it in .env}
      TENFOLD_PREDICT_KEY: ${TENFOLD_PREDICT_KEY:-}
    ports: ["${API_ADDRESS:-127.0.0.1:8000}:8000"]

  worker:
    <<: *tenfold
    command: [worker, --heartbeat, /tmp/heartbeat]
    environment: *stores
    deploy: {replicas: 2}
    healthcheck:
      test: [CMD-SHELL, "find /tmp/heartbeat -mmin -1 | grep -q ."]

  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: tenfold
      POSTGRES_DB: tenfold
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, tenfold]
      interval: 5s
      start_period: 30s

  # Redis only carries job ids, which are sent again if it loses them, so it stores nothing.
  redis:
    image: redis:7
    restart: unless-stopped
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD:?set it in .env}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?set it in .env}
    healthcheck:
      test: [CMD-SHELL, "redis-cli ping | grep -q PONG"]
      interval: 5s

volumes:
  database:
  kernels:
