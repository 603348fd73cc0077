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


DOUBLE = "function double(x) {\n  return x + x;\n}\nconst same = (x) => x;\n"
NEW_BODY = "  if (x === null)\n    return 0;\n  return 2 * x;"
JAVASCRIPT = {
    "package.json": "{}",
    "calc.cjs": DOUBLE + "module.exports = { double, same };\n",
    "dist/calc.cjs": DOUBLE + "module.exports = { double, same };\n",
    "jest.test.js": "test('double', () => expect(require('./calc.cjs').double(2)).toBe(4));\n",
    "node.test.mjs": "import test from 'node:test';\nimport calc from './calc.cjs';\n"
    "test('a', () => { calc.double(2) });\n",
}
TYPESCRIPT = {
    "package.json": '{"type": "module"}',
    "calc.ts": DOUBLE.replace("(x)", "(x: number)") + "export { double, same };\n",
    "use.ts": "import { double } from './calc';\ndouble(1);\n",
    "calc.test.ts": "import { test } from 'vitest';\nimport { double, same } from './calc';\n"
    "test('double', () => { double(2) });\ntest('same', () => { same(2) });\n",
}


def with_new_body(files, path):
    return {path: files[path].replace("  return x + x;", NEW_BODY)}


async def test_javascript(tmp_path):
    ran, idle = ("valid", {"calc.cjs": ((2, 4), (3,))}), ("idle", {"calc.cjs": ((), (2, 3, 4))})
    as_a_page = "vm.runInNewContext(fs.readFileSync('calc.cjs') + 'double(1)', { module: {} })"
    expected = {
        "node_modules/.bin/jest jest.test.js": ran,
        "node --test node.test.mjs": ran,
        "node -e \"require('./calc.cjs').same(1)\"": idle,
        "node -e 1": idle,
        "node -e \"delete process.getBuiltinModule; require('./calc.cjs').double(1)\"": ran,
        f'node -e "{as_a_page}"': UNKNOWN,
        "node -e \"require('./dist/calc.cjs').double(1)\"": UNKNOWN,
    }
    async with proving(tmp_path, JAVASCRIPT, with_new_body(JAVASCRIPT, "calc.cjs")) as prove:
        assert {command: await prove(command) for command in expected} == expected


async def test_typescript(tmp_path):
    compiled = "node_modules/.bin/tsc --strict --types '' --module es2020 --outDir out calc.ts"
    expected = {
        "node_modules/.bin/vitest run -t double": ("valid", {"calc.ts": ((2, 4), (3,))}),
        "node_modules/.bin/vitest run -t same": ("idle", {"calc.ts": ((), (2, 3, 4))}),
        "node_modules/.bin/tsx use.ts": ("valid", {"calc.ts": ((2, 4), (3,))}),
        f"{compiled} && node -e \"import('./out/calc.js').then(m => m.double(1))\"": (
            "valid",
            {"calc.ts": ((2, 4), ())},
        ),
    }
    async with proving(tmp_path, TYPESCRIPT, with_new_body(TYPESCRIPT, "calc.ts")) as prove:
        assert {command: await prove(command) for command in expected} == expected


GO = {
    "go.mod": "module calc\n\ngo 1.18\n",
    "main.go": "package main\n\nfunc double(x int) int {\n\treturn x + x\n}\n\nfunc main() {}\n",
    "main_test.go": 'package main\n\nimport "testing"\n\nfunc TestDouble(t *testing.T) { double(2) }\n',
}


async def test_go(tmp_path):
    edit = {
        "main.go": GO["main.go"].replace("return x + x", "if x == 0 {\n\t\treturn 0\n\t}\n\treturn 2 * x")
    }
    async with proving(tmp_path, GO, edit) as prove:
        assert await prove("go test ./...") == ("valid", {"main.go": ((4, 7), (5,))})
        assert await prove("go run .") == ("idle", {"main.go": ((), (4, 5, 7))})
