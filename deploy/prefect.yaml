# One deployment for each spec, run by the workers of a process pool. Apply it with `prefect deploy --all`.
name: riskscope

# riskscope is installed where the workers run, so there is no code to fetch.
pull: []

deployments:
  - name: audit
    entrypoint: flows.audit_flow.audit_flow
    build:
      - flows.serving.schedules.read_schedule:
          id: schedule
          spec_path: &spec /audits/spec.yaml
    parameters:
      spec_path: *spec
      workspace: /var/lib/riskscope
      scheduled: true
    schedules:
      - cron: "{{ schedule.cron }}"
        active: "{{ schedule.active }}"
        timezone: UTC
    work_pool:
      name: riskscope
