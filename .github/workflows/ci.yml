name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    # .ci/run is for root on Debian. The test bed makes namespaces, cgroups and loop devices.
    container:
      image: node:20-bookworm
      options: --privileged --cgroupns=host --volume /dev:/dev
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: .ci/run
