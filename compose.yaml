# A cluster on one host: S3, PostgreSQL, a scheduler and workers. See docs/cluster.md.
# Dask runs whatever it is sent, so no port is published.
name: headwater

x-image: &image
  image: localhost/headwater
  build: {context: ., dockerfile: Containerfile}

x-s3: &s3
  AWS_ENDPOINT_URL: http://s3:8333
  AWS_ACCESS_KEY_ID: headwater
  AWS_SECRET_ACCESS_KEY: ${S3_SECRET:?set S3_SECRET to a secret of your choice}

services:
  s3:
    image: chrislusf/seaweedfs:4.18
    command: server -s3 -dir=/data -ip=s3 -master.peers=none -master.telemetry=false -master.volumeSizeLimitMB=1024 -volume.max=0
    environment: *s3
    volumes: [s3:/data]
    healthcheck:
      test: wget -q -O /dev/null http://s3:8333/healthz
      interval: 2s
      retries: 30

  bucket:
    image: chrislusf/seaweedfs:4.18
    entrypoint: [sh, -c, "echo s3.bucket.create -name headwater | weed shell -master=s3:9333"]
    depends_on:
      s3: {condition: service_healthy}

  catalogue:
    image: postgres:17
    environment:
      POSTGRES_USER: headwater
      POSTGRES_PASSWORD: ${CATALOGUE_PASSWORD:?set CATALOGUE_PASSWORD to letters and digits of your choice}
    volumes: [catalogue:/var/lib/postgresql/data]
    healthcheck:
      test: pg_isready -h catalogue -U headwater
      interval: 2s
      retries: 30

  scheduler:
    <<: *image
    command: dask scheduler --port 8786 --no-dashboard

  worker:
    <<: *image
    command: dask worker tcp://scheduler:8786 --nthreads 1 --no-dashboard
    environment: *s3
    cpus: 1
    mem_limit: 3g
    restart: unless-stopped
    deploy: {replicas: 2}

  # docker compose run --rm headwater build --cluster tcp://scheduler:8786
  headwater:
    <<: *image
    profiles: [command]
    entrypoint: headwater
    user: ${OWNER:-1000:1000}
    environment:
      <<: *s3
      HEADWATER_CATALOGUE: postgresql://headwater:${CATALOGUE_PASSWORD}@catalogue/headwater
    volumes: ["${WORKSPACE:?set WORKSPACE to the path of the workspace}:/workspace"]
    depends_on:
      bucket: {condition: service_completed_successfully}
      catalogue: {condition: service_healthy}
      scheduler: {condition: service_started}
      worker: {condition: service_started}

volumes:
  s3:
  catalogue:
