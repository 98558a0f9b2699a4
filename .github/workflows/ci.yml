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
    # ./dev installs its packages by their names in Debian 12.
    container: debian:bookworm
    timeout-minutes: 60
    env:
      CCACHE_DIR: /tmp/ccache
    steps:
      - uses: actions/checkout@v4
      - uses: actions/cache@v4
        with:
          path: /tmp/ccache
          key: ccache-${{ github.sha }}
          restore-keys: ccache-
      - run: .ci/run
