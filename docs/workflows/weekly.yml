# Every Monday, tries each outdated dependency in a job of its own. The report is the job's summary.
name: Upgrades
on:
  schedule:
    - cron: "17 5 * * 1"
  workflow_dispatch:
permissions:
  contents: read

jobs:
  outdated:
    runs-on: ubuntu-latest
    outputs:
      packages: ${{ steps.list.outputs.packages }}
    steps:
      - uses: actions/checkout@v7
        with: { persist-credentials: false }
      - uses: astral-sh/setup-uv@v10.4.2
      - id: list
        uses: OWNER/uptrial@main
        with:
          command: outdated

  try:
    needs: outdated
    if: needs.outdated.outputs.packages != '[]'
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        package: ${{ fromJSON(needs.outdated.outputs.packages) }}
    steps:
      - uses: actions/checkout@v7
        with: { persist-credentials: false }
      - uses: astral-sh/setup-uv@v10.4.2
      - uses: OWNER/uptrial@main
        with:
          packages: ${{ matrix.package }}
