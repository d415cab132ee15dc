# The API, a worker and Postgres. Without PLAINFIT_API_KEY, the first start prints an admin key once:
#   docker compose up --detach && docker compose logs api
name: plainfit

x-plainfit: &plainfit
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 30s
  environment:
    PLAINFIT_API_KEY: ${PLAINFIT_API_KEY:-}
    PLAINFIT_DATABASE_URL: postgresql://plainfit:${POSTGRES_PASSWORD:-plainfit}@postgres/plainfit
  volumes:
    - datasets:/data
  depends_on:
    postgres:
      condition: service_healthy

services:
  api:
    <<: *plainfit
    command: [serve, --host, 0.0.0.0, --no-jobs]
    ports:
      - 127.0.0.1:8000:8000

  worker:
    <<: *plainfit
    command: [worker]
    # The image's check asks a port, and a worker has none. Its process is its health.
    healthcheck:
      test: [CMD, "true"]

  # No port is published: only the containers above can reach it.
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: plainfit
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-plainfit}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, plainfit]
      interval: 2s
      retries: 30

volumes:
  database:
  datasets:
