name: Test
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v7
        with: { persist-credentials: false }
      - uses: actions/setup-node@v7
        with: { node-version: 26, cache: npm }
      - uses: actions/setup-python@v7
        with: { python-version: "3.15" }
      - uses: astral-sh/setup-uv@v10.4.2
      # Ubuntu denies bubblewrap the user namespaces that the sandbox tests need.
      - if: runner.os == 'Linux'
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - if: runner.os == 'Linux'
        run: xvfb-run --auto-servernum bash .ci/run --all
      - if: runner.os != 'Linux'
        run: npm ci
      - if: runner.os != 'Linux'
        run: npm test -- --all
