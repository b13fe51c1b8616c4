name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  ci:
    runs-on: ubuntu-24.04
    timeout-minutes: 70
    env:
      CI_MINUTES: 60 # enough for every stage
    container:
      image: debian:12
      # The tests trace their own children, and make namespaces, mounts and cgroups.
      options: --privileged --init
    steps:
      - name: Install what the checkout and micromamba need
        run: |
          apt-get update
          apt-get install -y --no-install-recommends bzip2 ca-certificates curl git
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
          fetch-depth: 0 # the linter takes the newest sources first
      - name: Install micromamba, for .NET and helm
        uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - name: Run the checks
        run: |
          git config --global --add safe.directory "$PWD"
          .ci/run
