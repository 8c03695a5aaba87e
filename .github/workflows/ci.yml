name: CI
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
jobs:
  ci:
    runs-on: ubuntu-latest
    container: python:3.14-bookworm
    timeout-minutes: 50
    steps:
      - uses: actions/checkout@v4
      - run: bash .ci/run
      - run: make test-slow
