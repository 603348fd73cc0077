"""`make bench`: every speed target, one benchmark after another. Each can also be run alone."""

import subprocess
import sys

failed = False
for module in (
    "audit_time",
    "overhead",
    "contract_time",
    "services",
    "large_tree",
    "scan_large_file",
    "batch_scaling",
    "soak",
):
    print(f"\n## {module}", flush=True)
    failed |= subprocess.run([sys.executable, "-m", f"benchmarks.{module}"]).returncode != 0
sys.exit(failed)
