# riskscope on one host. No password has a default: docs/deployment.md shows how to write `.env`.

x-riskscope: &riskscope
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-no-telemetry: &no-telemetry
  DO_NOT_TRACK: "1"
  GX_ANALYTICS_ENABLED: "false"
  MLFLOW_DISABLE_TELEMETRY: "true"
  MLFLOW_MODEL_CATALOG_URI: ""
  MLFLOW_SKIP_PIP_REQUIREMENTS_CHECK: "true"
  PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY: "false"
  PREFECT_SERVER_ANALYTICS_ENABLED: "false"

x-prefect-client: &prefect-client
  PREFECT_API_URL: http://prefect:4200/api
  PREFECT_API_AUTH_STRING: admin:${PREFECT_PASSWORD:?set it in .env}

x-review-database: &review-database
  RISKSCOPE_DATABASE_URL: postgresql://riskscope:${POSTGRES_PASSWORD:?set it in .env}@postgres:5432/review

x-mlflow-client: &mlflow-client
  MLFLOW_TRACKING_URI: http://mlflow:5000
  MLFLOW_TRACKING_USERNAME: admin
  MLFLOW_TRACKING_PASSWORD: ${MLFLOW_PASSWORD:?set it in .env}

x-patience: &patience
  interval: 10s
  timeout: 10s
  retries: 30

services:
  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: riskscope
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes:
      - postgres:/var/lib/postgresql/data
      - ./databases.sql:/docker-entrypoint-initdb.d/databases.sql:ro
    healthcheck:
      <<: *patience
      test: [CMD, pg_isready, --host=127.0.0.1, --username=riskscope]

  mlflow:
    <<: *riskscope
    command: >-
      mlflow server --app-name basic-auth --host 0.0.0.0 --port 5000 --workers 1
      --artifacts-destination /var/lib/riskscope/artifacts
    environment:
      <<: *no-telemetry
      MLFLOW_BACKEND_STORE_URI: postgresql+psycopg://riskscope:${POSTGRES_PASSWORD:?set it in .env}@postgres:5432/mlflow
      MLFLOW_AUTH_CONFIG_PATH: /etc/riskscope/mlflow-auth.ini
      MLFLOW_AUTH_ADMIN_PASSWORD: ${MLFLOW_PASSWORD:?set it in .env}
      MLFLOW_FLASK_SERVER_SECRET_KEY: ${MLFLOW_SECRET_KEY:?set it in .env}
      MLFLOW_SERVER_ALLOWED_HOSTS: mlflow:5000,127.0.0.1:5000,localhost:5000
      MLFLOW_SERVER_CORS_ALLOWED_ORIGINS: http://127.0.0.1:5000
      MLFLOW_SERVER_ENABLE_JOB_EXECUTION: "false"
      MLFLOW_ENABLE_AI_GATEWAY: "false"
    ports: ["127.0.0.1:5000:5000"]
    volumes:
      - mlflow:/var/lib/riskscope
      - ./mlflow-auth.ini:/etc/riskscope/mlflow-auth.ini:ro
    depends_on:
      postgres: {condition: service_healthy}
    healthcheck:
      <<: *patience
      test: [CMD, python, -c, "import urllib.request as web; web.urlopen('http://127.0.0.1:5000/health')"]

  prefect:
    <<: *riskscope
    command: prefect server start --host 0.0.0.0 --port 4200
    environment:
      <<: *no-telemetry
      PREFECT_SERVER_DATABASE_CONNECTION_URL: postgresql+asyncpg://riskscope:${POSTGRES_PASSWORD:?set it in .env}@postgres:5432/prefect
      PREFECT_SERVER_API_AUTH_STRING: admin:${PREFECT_PASSWORD:?set it in .env}
      PREFECT_SERVER_CSRF_PROTECTION_ENABLED: "true"
      PREFECT_SERVER_CORS_ALLOWED_ORIGINS: http://127.0.0.1:4200
      PREFECT_SERVER_UI_API_URL: /api
      PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT: "false"
      PREFECT_SERVER_UI_STATIC_DIRECTORY: /var/lib/riskscope/prefect-ui
    ports: ["127.0.0.1:4200:4200"]
    depends_on:
      postgres: {condition: service_healthy}
    healthcheck:
      <<: *patience
      test: [CMD, python, -c, "import urllib.request as web; web.urlopen('http://127.0.0.1:4200/api/health')"]

  # Runs once, to give Prefect the work pool and what prefect.yaml lists.
  deployments:
    <<: *riskscope
    restart: "no"
    command:
      - sh
      - -c
      - >-
        prefect work-pool create riskscope --type process --overwrite &&
        prefect --no-prompt deploy --all --prefect-file /etc/riskscope/prefect.yaml
    environment:
      <<: [*no-telemetry, *prefect-client]
    volumes:
      - ./prefect.yaml:/etc/riskscope/prefect.yaml:ro
      - ${AUDITS_FOLDER:?set it in .env to the folder with your specs and data}:/audits:ro
    depends_on:
      prefect: {condition: service_healthy}

  worker:
    <<: *riskscope
    command: prefect worker start --pool riskscope --type process --limit 1
    environment:
      <<: [*no-telemetry, *prefect-client, *mlflow-client, *review-database]
      RISKSCOPE_MLFLOW_UI: http://127.0.0.1:5000
      OPENBLAS_NUM_THREADS: "1"
      # For a spec's `url_env` and `notify`.
      DATA_URL: ${DATA_URL:-}
      NOTIFY_URL: ${NOTIFY_URL:-}
    volumes:
      - workspace:/var/lib/riskscope
      - ${AUDITS_FOLDER:?set it in .env to the folder with your specs and data}:/audits:ro
    depends_on:
      deployments: {condition: service_completed_successfully}
      mlflow: {condition: service_healthy}

  review:
    <<: *riskscope
    command: riskscope review --host 0.0.0.0 --port 8000
    environment:
      <<: [*no-telemetry, *mlflow-client, *review-database]
    ports: ["127.0.0.1:8000:8000"]
    volumes:
      - workspace:/var/lib/riskscope
    depends_on:
      postgres: {condition: service_healthy}
    healthcheck:
      <<: *patience
      test: [CMD, python, -c, "import urllib.request as web; web.urlopen('http://127.0.0.1:8000/health')"]

volumes:
  postgres:
  mlflow:
  workspace:
