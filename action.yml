name: goal-auditor
description: Audit a pull request against its goal, in a sandbox, and fail unless it is approved.
branding:
  icon: check-circle
  color: green

inputs:
  goal:
    description: What must be true. Defaults to the pull request's title and description.
  claim:
    description: The author's summary of the work.
  base:
    description: The revision to compare with. Defaults to where the checkout left the pull request's base branch.
  checks:
    description: Commands that must pass, one a line. They replace the detected checks.
  contract:
    description: auto, off or the path of a contract file. One in the repository counts as it stands in the base.
  require:
    description: The least backing that an approval must have, one of contract, proofs or tests.
  no-model:
    description: Audit on evidence alone, with no key.
    default: "false"
  untrusted:
    description: Treat the project as a stranger's code.
    default: "false"
  sandbox:
    description: auto, docker or bubblewrap.
  setup:
    description: A command that installs dependencies first, in a container with a network.
  services:
    description: Servers for the sandbox, postgres or redis, one a line.
  env:
    description: Variables for the sandbox, one a line. NAME=VALUE sets one; NAME passes on the step's, and hides its value.
  env-file:
    description: A file of NAME=VALUE lines for the sandbox. One in the repository counts as it stands in the base.
  image:
    description: The image that setup and the checks run in. Defaults to that of the Node, Python or Go that the job set up.
  root:
    description: The project's directory.
    default: .

outputs:
  verdict:
    description: approved or disapproved.
    value: ${{ steps.audit.outputs.verdict }}
  reason:
    description: The report's reason, such as checks_failed.
    value: ${{ steps.audit.outputs.reason }}
  backing:
    description: What the verdict rests on, one of contract, proofs, tests or none.
    value: ${{ steps.audit.outputs.backing }}
  report:
    description: The path of the JSON report.
    value: ${{ steps.audit.outputs.report }}
  sarif:
    description: The path of the findings as SARIF. Empty if no audit was recorded.
    value: ${{ steps.audit.outputs.sarif }}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@ece7cb06caefa5fff74198d8649806c4678c61a1 # v6.3.0
      with:
        python-version: "3.14" # the one that wheels.lock is for
        # The project's checks must go on finding the project's own Python.
        update-environment: false

    - id: install
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        # Out of the checkout, and with -I, so that none of the project's files is imported.
        home=$(mktemp -d "$RUNNER_TEMP/goal-auditor.XXXXXX")
        cd "$home"
        "$PYTHON" -I -m venv venv
        install() { venv/bin/python -I -m pip install --quiet --disable-pip-version-check --no-compile "$@"; }
        install --require-hashes --requirement "$GITHUB_ACTION_PATH/wheels.lock"
        install --no-index --no-build-isolation "$GITHUB_ACTION_PATH"
        echo "python=$home/venv/bin/python" >>"$GITHUB_OUTPUT"

    - id: image
      shell: bash
      env:
        IMAGE: ${{ inputs.image }}
        SETUP: ${{ inputs.setup }}
      run: |
        # A setup command runs on an image's system, where the job's own toolchains are absent.
        # So if the command uses one that a setup-* action chose, that version's official image serves.
        image=${IMAGE:-${PI_GOAL_AUDITOR_IMAGE:-}}
        wanted=()
        consider() {
          local program=$1 official=$2 commands=$3 path
          [[ " $SETUP " =~ [^[:alnum:]_.-]($commands)[[:space:]\;] ]] || return 0
          path=$(command -v "$program") || return 0
          # Such an action puts TOOL/VERSION/ARCHITECTURE/bin of the tool cache on the PATH.
          if [[ $path =~ ^"$RUNNER_TOOL_CACHE"/[^/]+/([0-9]+\.[0-9]+\.[0-9]+)/ ]]; then
            wanted+=("$official:${BASH_REMATCH[1]}")
          fi
        }
        if [ -z "$image" ]; then
          consider node node 'node|npm|npx|yarn|pnpm|corepack'
          consider python python 'python[0-9.]*|pip3?|uv|poetry|pipenv'
          consider go golang go
          if [ ${#wanted[@]} = 1 ]; then
            image=${wanted[0]}
          elif [ ${#wanted[@]} -gt 1 ]; then
            echo "::warning title=goal-auditor::No one image holds ${wanted[*]}, so the audit uses Debian's versions. Set the input image."
          fi
        fi
        echo "image=$image" >>"$GITHUB_OUTPUT"

    - id: audit
      shell: bash
      # Every input reaches the script as a variable: a pull request's text is never part of a command.
      env:
        PYTHON: ${{ steps.install.outputs.python }}
        GOAL: ${{ inputs.goal }}
        TITLE: ${{ github.event.pull_request.title }}
        BODY: ${{ github.event.pull_request.body }}
        CLAIM: ${{ inputs.claim }}
        BASE: ${{ inputs.base }}
        BASE_BRANCH: ${{ github.event.pull_request.base.ref }}
        CHECKS: ${{ inputs.checks }}
        CONTRACT: ${{ inputs.contract }}
        REQUIRE: ${{ inputs.require }}
        NO_MODEL: ${{ inputs.no-model }}
        UNTRUSTED: ${{ inputs.untrusted }}
        SANDBOX: ${{ inputs.sandbox }}
        SETUP: ${{ inputs.setup }}
        SERVICES: ${{ inputs.services }}
        VARIABLES: ${{ inputs.env }}
        VARIABLES_FILE: ${{ inputs.env-file }}
        IMAGE: ${{ steps.image.outputs.image }}
        ROOT: ${{ inputs.root }}
      run: |
        refuse() { echo "::error title=goal-auditor::$1"; exit 2; }
        switch() {
          case $2 in
            true) words+=("--$1") ;;
            false) ;;
            *) refuse "$1 must be true or false." ;;
          esac
        }
        each_line() {
          while read -r line; do
            words+=(${line:+"--$1=$line"})
          done <<<"$2"
        }
        auditor() { "$PYTHON" -I -m goal_auditor "$@"; }
        out=$(mktemp -d "$RUNNER_TEMP/goal-auditor.XXXXXX")
        field() { "$PYTHON" -I -c 'import json, sys; print(json.load(sys.stdin).get(sys.argv[1]) or "")' "$1" <"$out/report.json"; }

        [ -n "$GOAL$TITLE" ] || refuse "There is no pull request to take the goal from. Set the input goal."
        if [ -z "$BASE" ] && [ -n "$BASE_BRANCH" ]; then
          BASE=$(git -C "$ROOT" merge-base HEAD "refs/remotes/origin/$BASE_BRANCH") ||
            refuse "The base branch is not in the checkout. Give actions/checkout fetch-depth: 0."
        fi
        printf '%s\n' "${GOAL:-$TITLE$'\n\n'$BODY}" >"$out/goal.txt"
        words=(--json "--goal-file=$out/goal.txt" "--root=$ROOT")
        words+=(${BASE:+"--base=$BASE"} ${CLAIM:+"--claim=$CLAIM"} ${SANDBOX:+"--sandbox=$SANDBOX"} ${SETUP:+"--setup=$SETUP"})
        words+=(${CONTRACT:+"--contract=$CONTRACT"} ${REQUIRE:+"--require=$REQUIRE"})
        [ -z "$IMAGE" ] || export PI_GOAL_AUDITOR_IMAGE=$IMAGE
        switch no-model "$NO_MODEL"
        switch untrusted "$UNTRUSTED"
        each_line check "$CHECKS"
        each_line service "$SERVICES"
        each_line env "$VARIABLES"
        each_line env-file "$VARIABLES_FILE"

        # The log quotes the project, which must not be able to give the runner commands.
        resume=$("$PYTHON" -I -c 'import secrets; print(secrets.token_hex(16))')
        echo "::stop-commands::$resume"
        exec 2>&1
        code=0
        auditor audit "${words[@]}" >"$out/report.json" || code=$?
        id=$(field id)
        if [ -n "$id" ] && auditor show "$id"; then
          auditor show "$id" --format markdown >>"$GITHUB_STEP_SUMMARY"
          auditor show "$id" --format sarif >"$out/findings.sarif"
          echo "sarif=$out/findings.sarif" >>"$GITHUB_OUTPUT"
        else
          echo "**goal-auditor could not audit this change, so it is not approved.** The job's log says why." >>"$GITHUB_STEP_SUMMARY"
        fi
        echo "::$resume::"
        printf 'verdict=%s\nreason=%s\nbacking=%s\nreport=%s\n' "$(field verdict)" "$(field reason)" "$(field backing)" "$out/report.json" >>"$GITHUB_OUTPUT"
        exit "$code"
