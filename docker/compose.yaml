# A Prefect server, a scheduled runner, and a Spark master with two workers:
#
#   NNLM_PASSWORD=... NNLM_CORPUS=/path/to/text docker compose -f docker/compose.yaml up --build
#
# Only Prefect's port is published, on loopback. Sign in there with nnlm:PASSWORD.
name: nnlm

x-image: &image
  image: nnlm:${NNLM_VARIANT:-cpu}
  pull_policy: never
  init: true
  restart: unless-stopped

x-spark: &spark
  <<: *image
  shm_size: 1gb # NCCL does not start in Docker's default 64 MB.
  configs:
    - source: spark-defaults
      target: /etc/spark/spark-defaults.conf
  volumes:
    - ${NNLM_CORPUS:?name the folder of text}:/corpus:ro
    - output:/output

services:
  prefect:
    <<: *image
    build:
      context: ..
      dockerfile: docker/Dockerfile
      target: ${NNLM_VARIANT:-cpu}
    command: [nnlm, ui, --host, prefect, --port, "4200"]
    environment:
      PREFECT_SERVER_API_AUTH_STRING: nnlm:${NNLM_PASSWORD:?choose a password}
    ports: ["127.0.0.1:4200:4200"]
    volumes: ["prefect:/home/nnlm/.prefect"]
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import urllib.request as r; r.urlopen("http://prefect:4200/api/health")
      interval: 5s
      retries: 60

  runner:
    <<: *spark
    command:
      - nnlm
      - serve
      - /corpus
      - --output=/output
      - --config=/etc/nnlm.toml
      - --set=spark.master=spark://spark-master:7077
      - --set=spark.conf.spark.driver.host=runner
      - --cron=${NNLM_CRON:-0 1 * * *}
      - --timezone=${NNLM_TIMEZONE:-UTC}
    environment:
      PREFECT_API_URL: http://prefect:4200/api
      PREFECT_API_AUTH_STRING: nnlm:${NNLM_PASSWORD:?choose a password}
    configs:
      - source: spark-defaults
        target: /etc/spark/spark-defaults.conf
      - source: settings
        target: /etc/nnlm.toml
    depends_on:
      prefect:
        condition: service_healthy
      spark-master:
        condition: service_started

  spark-master:
    <<: *spark
    command:
      [spark-class, org.apache.spark.deploy.master.Master, --host, spark-master, --port, "7077"]

  spark-worker:
    <<: *spark
    command:
      - spark-class
      - org.apache.spark.deploy.worker.Worker
      - --cores
      - ${NNLM_WORKER_CORES:-2}
      - --work-dir
      - /home/nnlm/work
      - spark://spark-master:7077
    deploy:
      replicas: ${NNLM_WORKERS:-2}
    depends_on: [spark-master]

configs:
  settings:
    file: ${NNLM_SETTINGS:-./nnlm.toml}
  spark-defaults:
    content: |
      spark.authenticate true
      spark.authenticate.secret ${NNLM_PASSWORD:?choose a password}
      spark.master.rest.enabled false
      spark.ui.killEnabled false
      spark.worker.cleanup.enabled true

volumes:
  output:
  prefect:
