# Compares a Dependabot or Renovate pull request, and any commit added to it, with its base, test by test.
name: Upgrade review
on: pull_request
permissions:
  contents: read

jobs:
  review:
    if: contains(fromJSON('["dependabot[bot]", "renovate[bot]"]'), github.event.pull_request.user.login)
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
        with: { fetch-depth: 0, persist-credentials: false }
      - uses: astral-sh/setup-uv@v10.4.2
      - uses: OWNER/uptrial@main
        with:
          command: try
          base: ${{ github.event.pull_request.base.sha }}
