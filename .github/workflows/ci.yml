name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  checks:
    name: ${{ matrix.parts || 'default' }}
    strategy:
      fail-fast: false
      matrix:
        parts: ["", aarch64, reproducible]
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    # The checks take a few packages from Debian, and their sandboxes need namespaces.
    container:
      image: debian:12
      options: --privileged --init
    steps:
      - run: apt-get update && apt-get install -y --no-install-recommends ca-certificates git python3-pip
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory '*'
      - run: .ci/run ${{ matrix.parts }}
