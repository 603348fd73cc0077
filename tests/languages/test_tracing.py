"""Changed lines are traced on each language's real tools, in a real sandbox."""

from contextlib import asynccontextmanager


from goal_auditor.core.proofs import ProofRequest
from goal_auditor.evidence import CheckRunner, EvidenceOptions, ProofRunner
from tests.support.evidence import stage


@asynccontextmanager
async def proving(root, before, edits):
    change, open_box, _ = await stage(root, before, edits)
    async with CheckRunner(change, root.resolve(), open_box, EvidenceOptions()) as runner:

        async def prove(command):
            """The status of a `kept` proof, and the lines that ran and did not, by file."""
            request = ProofRequest(requirement="R1", command=command, expect="kept")
            proof = await ProofRunner(runner, 120).prove(request)
            assert proof.after.passed, proof.after.output
            return proof.status, {lines.file: (lines.ran, lines.not_run) for lines in proof.lines}

        yield prove


PYTHON = {
    "calc.py": "def double(x):\n    return x + x\n\n\ndef same(x):\n    return x\n",
    "other.py": "VALUE = 1\n",
    "installed/calc.py": "def double(x):\n    return x + x\n",
    "test_calc.py": "from calc import double\n\n\ndef test_double():\n    assert double(2) == 4\n",
}
PYTHON_EDIT = {
    "calc.py": PYTHON["calc.py"].replace(
        "    return x + x", "    if x is None:\n        return 0\n    return 2 * x"
    )
}
RAN = ("valid", {"calc.py": ((2, 4), (3,))})
IDLE = ("idle", {"calc.py": ((), (2, 3, 4))})
UNKNOWN = ("valid", {})


async def test_python(tmp_path):
    in_a_thread = "import calc, threading; threading.Thread(target=calc.double, args=[1]).start()"
    in_a_child = "subprocess.run([sys.executable, '-c', 'import calc; calc.double(1)'], env={}, check=True)"
    expected = {
        "python3 -m pytest -q": RAN,
        f"python3 -c '{in_a_thread}'": RAN,
        f'python3 -c "import subprocess, sys; {in_a_child}"': RAN,
        "python3 - <<'EOF'\nimport calc\nassert calc.same(1) == 1\nEOF": IDLE,
        "python3 -c pass": IDLE,
        "python3 -c 'import other'": IDLE,
        "grep -q double calc.py && true": IDLE,
        "cd installed && python3 -c 'import calc; calc.double(1)'": UNKNOWN,
        "python3 -c 'import os; os.system(\"uname\")'": UNKNOWN,
        "python3 -c 'import calc' && uname": UNKNOWN,
        "python3 -c 'import calc; assert len(open(\"calc.py\").read()) < 200'": UNKNOWN,
    }
    async with proving(tmp_path, PYTHON, PYTHON_EDIT) as prove:
        assert {command: await prove(command) for command in expected} == expected
