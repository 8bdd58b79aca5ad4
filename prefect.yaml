# A nightly run on a Prefect work pool whose workers have nnlm installed. Edit the pool, the
# schedule and the settings, then: prefect deploy --all
name: nnlm

# There is no code to fetch. Prefect imports from the working folder first, so it must be one
# without a `flows` or `jobs` package of its own.
pull:
  - prefect.deployments.steps.set_working_directory:
      directory: /

deployments:
  - name: nightly
    entrypoint: flows.flow.build
    concurrency_limit: 1
    schedules:
      - cron: "0 1 * * *"
        timezone: Asia/Shanghai
    parameters:
      settings:
        input:
          paths: [/data/corpus]
        output: /data/nnlm
    work_pool:
      name: nnlm
      job_variables:
        env:
          DO_NOT_TRACK: "1"
          PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS: "false"
          PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY: "false"
