"""One tiny project for each test runner. `add` is right, and two tests pass."""

import json
from dataclasses import dataclass


@dataclass(frozen=True)
class Calculator:
    files: dict
    source: str
    tests: str
    command: str
    """Starts the runner directly."""

    def edit(self, *changes):
        """Each change is a path, a text that it holds, and what to put there."""
        edits = {}
        for path, old, new in changes:
            text = edits.get(path, self.files[path])
            assert old in text
            edits[path] = text.replace(old, new)
        return edits

    @property
    def bug(self):
        return self.source, "a + b", "a - b"

    @property
    def refactoring(self):
        return self.source, "a + b", "b + a"


def package(test, **more):
    return json.dumps({"name": "calc", "scripts": {"test": test}, **more})


_PYTHON = "def add(a, b):\n    return a + b\n\n\ndef double(n):\n    return n * 2\n"
_JS = "function add(a, b) {\n  return a + b;\n}\nfunction double(n) {\n  return n * 2;\n}\n"
_COMMON_JS = _JS + "module.exports = { add, double };\n"
_EXPECTS = """
test("add", () => {
  expect(add(2, 3)).toBe(5);
});
test("double", () => {
  expect(double(4)).toBe(8);
});
"""

PYTEST = Calculator(
    {
        "calc.py": _PYTHON,
        "test_calc.py": """from calc import add, double


def test_add():
    assert add(2, 3) == 5


def test_double():
    assert double(4) == 8
""",
    },
    "calc.py",
    "test_calc.py",
    "pytest -q",
)
UNITTEST = Calculator(
    {
        "calc.py": _PYTHON,
        "test_calc.py": """import unittest
from calc import add, double


class Calc(unittest.TestCase):
    def test_add(self):
        self.assertEqual(add(2, 3), 5)

    def test_double(self):
        self.assertEqual(double(4), 8)
""",
    },
    "calc.py",
    "test_calc.py",
    "PYTHONPATH=. python3 -m unittest",
)
NODE_TEST = Calculator(
    {
        "package.json": package("node --test"),
        "calc.js": _COMMON_JS,
        "calc.test.js": """const { test } = require("node:test");
const assert = require("node:assert");
const { add, double } = require("./calc");

test("add", () => {
  assert.equal(add(2, 3), 5);
});
test("double", () => {
  assert.equal(double(4), 8);
});
""",
    },
    "calc.js",
    "calc.test.js",
    "node --test --test-reporter=dot",
)
JEST = Calculator(
    {
        "package.json": package("jest", jest={"transform": {}}),
        "calc.js": _COMMON_JS,
        "calc.test.js": 'const { add, double } = require("./calc");\n' + _EXPECTS,
    },
    "calc.js",
    "calc.test.js",
    "jest --silent",
)
VITEST = Calculator(
    {
        "package.json": package("vitest run", type="module"),
        "calc.ts": _JS.replace("function", "export function"),
        "calc.test.ts": 'import { expect, test } from "vitest";\nimport { add, double } from "./calc";\n'
        + _EXPECTS,
    },
    "calc.ts",
    "calc.test.ts",
    "vitest run --reporter=dot",
)
GO = Calculator(
    {
        "go.mod": "module example.com/calc\n\ngo 1.19\n",
        "calc.go": """package calc

func add(a, b int) int { return a + b }

func double(n int) int { return n * 2 }
""",
        "calc_test.go": """package calc

import "testing"

func TestAdd(t *testing.T) {
	if got := add(2, 3); got != 5 {
		t.Errorf("got %d", got)
	}
}

func TestDouble(t *testing.T) {
	if got := double(4); got != 8 {
		t.Errorf("got %d", got)
	}
}
""",
    },
    "calc.go",
    "calc_test.go",
    "go test -vet=off .",
)
CARGO = Calculator(
    {
        "Cargo.toml": '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n\n[lib]\ndoctest = false\n',
        "src/lib.rs": """pub fn add(a: i32, b: i32) -> i32 {
    a + b
}

pub fn double(n: i32) -> i32 {
    n * 2
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn test_add() {
        assert_eq!(add(2, 3), 5);
    }

    #[test]
    fn test_double() {
        assert_eq!(double(4), 8);
    }
}
""",
    },
    "src/lib.rs",
    "src/lib.rs",
    "cargo test -q",
)

CALCULATORS = {
    "pytest": PYTEST,
    "unittest": UNITTEST,
    "node-test": NODE_TEST,
    "jest": JEST,
    "vitest": VITEST,
    "go": GO,
    "cargo": CARGO,
}
