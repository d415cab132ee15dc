# The API, a worker and Postgres. Without PLAINFIT_API_KEY, the first start prints an admin key once:
#   docker compose up --detach && docker compose logs api
# With Dask and an object store as well:
#   COMPOSE_PROFILES=scaled docker compose up --detach
# Settings go in .env, beside this file.
name: plainfit

# Required, so that these services cannot start under profiles that leave Plainfit unaware of them.
x-scaled-settings: &scaled-settings
  - profiles/${COMPOSE_PROFILES:-scaled}.env

x-dask: &dask
  profiles: [scaled]
  build: .
  init: true
  restart: unless-stopped
  entrypoint: [dask]
  env_file: *scaled-settings
  healthcheck:
    test: [CMD, "true"]

x-plainfit: &plainfit
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 30s
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  # The later file wins.
  env_file:
    - path: .env
      required: false
    - path: profiles/${COMPOSE_PROFILES:-none}.env
      required: false
  environment:
    PLAINFIT_DATA_DIR: /data
    PLAINFIT_API_KEY: ${PLAINFIT_API_KEY:-}
    PLAINFIT_DATABASE_URL: ${PLAINFIT_DATABASE_URL:-postgresql://plainfit:${POSTGRES_PASSWORD:-plainfit}@postgres/plainfit}
  volumes:
    - datasets:/data
    - backups:/backups
  depends_on:
    postgres:
      condition: service_healthy
    seaweedfs:
      condition: service_healthy
      required: false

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

  # The services from here on publish no port: only these containers can reach them.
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

  dask-scheduler:
    <<: *dask
    command: [scheduler, --no-dashboard]

  dask-worker:
    <<: *dask
    command: [worker, --no-dashboard, "tcp://dask-scheduler:8786"]
    deploy:
      replicas: 2

  seaweedfs:
    profiles: [scaled]
    image: chrislusf/seaweedfs:4.18
    restart: unless-stopped
    command: [server, -s3, -ip=seaweedfs, -ip.bind=0.0.0.0, -master.telemetry=false]
    env_file: *scaled-settings
    volumes:
      - objects:/data
    # Writing to the bucket also creates it.
    healthcheck:
      test: [CMD, curl, -sf, -X, PUT, -d, ok, "http://127.0.0.1:8888/buckets/plainfit/ready"]
      interval: 10s
      retries: 12

volumes:
  backups:
  objects:
  database:
  datasets:
