- id: goal-auditor-checks
  name: goal-auditor checks
  description: Detect the project's checks and run them in a read-only sandbox.
  entry: goal-auditor checks
  # Not `python`: pre-commit would put its own environment first on PATH, and hide the project's tools.
  language: system
  pass_filenames: false
  always_run: true
  stages: [pre-commit, pre-merge-commit, pre-push, manual]
  minimum_pre_commit_version: 3.2.0
