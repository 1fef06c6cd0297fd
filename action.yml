name: Uptrial
description: Try a Python dependency upgrade, or gate a change on the tests of its base, test by test.
branding: { icon: check-circle, color: green }

inputs:
  command:
    description: "`try`, `gate` or `outdated`."
    default: try
  packages:
    description: For `try`, NAME or NAME==VERSION, separated by spaces. Empty tries all upgrades and keeps those that pass, unless `base` is set.
    default: ""
  branch:
    description: For `try`, a local branch to commit a passing upgrade on. Nothing is pushed.
    default: ""
  setup-command:
    description: For `try`, a command to run in each copy before its tests. It overrides the `setup-command` setting.
    default: ""
  accept-changes:
    description: For `try`, `true` accepts behavior changes and weakened tests, which otherwise prevent a pass.
    default: "false"
  sandbox:
    description: For `try` and `gate`, the sandbox mode, which is `auto`, `strict` or `off`. `strict` requires bubblewrap on the runner. Empty leaves the mode to `UPTRIAL_SANDBOX` and the runner's settings.
    default: ""
  base:
    description: For `gate`, the commit or branch whose tests check the change. For `try`, the one that the baseline runs on, to test the branch's own upgrades. Needs the full git history.
    default: ""
  contract:
    description: For `gate`, a contract file of the base.
    default: ""
  approve:
    description: For `gate`, the ids of the findings that a reviewer has approved, separated by spaces.
    default: ""
  project:
    description: The project's directory.
    default: "."
  python:
    description: The interpreter, as a path or a version.
    default: ""

outputs:
  verdict:
    description: For `try` and `gate`, the verdict, such as `pass` or `NO REGRESSIONS`.
    value: ${{ steps.uptrial.outputs.verdict }}
  packages:
    description: For `outdated`, a JSON array of NAME==VERSION, one for each outdated dependency.
    value: ${{ steps.uptrial.outputs.packages }}

runs:
  using: composite
  steps:
    - name: Set up Node.js
      uses: actions/setup-node@v7
      with: { node-version: 26, package-manager-cache: false }
    - name: Build Uptrial
      shell: bash
      working-directory: ${{ github.action_path }}
      run: npm ci --include=dev --no-audit --no-fund
    # Inputs are passed as environment variables, so that no shell parses them.
    - name: Run Uptrial
      id: uptrial
      shell: bash
      run: node "$GITHUB_ACTION_PATH/dist/action.js"
      env:
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_PACKAGES: ${{ inputs.packages }}
        INPUT_BRANCH: ${{ inputs.branch }}
        INPUT_SETUP_COMMAND: ${{ inputs.setup-command }}
        INPUT_ACCEPT_CHANGES: ${{ inputs.accept-changes }}
        INPUT_SANDBOX: ${{ inputs.sandbox }}
        INPUT_BASE: ${{ inputs.base }}
        INPUT_CONTRACT: ${{ inputs.contract }}
        INPUT_APPROVE: ${{ inputs.approve }}
        INPUT_PROJECT: ${{ inputs.project }}
        INPUT_PYTHON: ${{ inputs.python }}
