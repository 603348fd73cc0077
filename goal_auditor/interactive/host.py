"""The module that the first release's `install pi` named as the host's command."""

from goal_auditor.host.process import main

main()
