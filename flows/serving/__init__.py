"""Running unattended: a Prefect server with each spec's schedule, the other servers, and notices."""
