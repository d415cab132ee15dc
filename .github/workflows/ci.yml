name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    strategy:
      matrix:
        python: ["3.11", "3.13"]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
          cache: pip
          cache-dependency-path: requirements.lock
      - run: bash .ci/run

  image:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
      - name: Make a key for this run
        run: echo "PLAINFIT_API_KEY=$(openssl rand -hex 24)" >> "$GITHUB_ENV"
      - name: Build and start
        run: docker compose up --build --wait
      - name: Runs without root
        run: test "$(docker compose exec -T api id -u)" != 0
      - name: Upload, train and predict
        run: .ci/try-service
      - name: Back up
        run: docker compose exec -T api plainfit backup /backups/first
      - if: failure()
        run: docker compose logs
