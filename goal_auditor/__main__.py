from goal_auditor.cli import main

main()
