# One deployment for each spec, run by the workers of a process pool. Apply it with `prefect deploy --all`.
name: riskscope

# riskscope is installed where the workers run, so there is no code to fetch.
pull: []

deployments:
  - name: audit
    entrypoint: flows.audit_flow.audit_flow
    parameters:
      spec_path: /audits/spec.yaml
      workspace: /var/lib/riskscope
      scheduled: true
    schedules:
      - cron: "0 3 * * 1"
        timezone: UTC
    work_pool:
      name: riskscope
