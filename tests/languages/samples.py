"""The projects on which the conformance suite runs: at least one for each runner of each language."""

import re
from dataclasses import dataclass, replace

from goal_auditor.evidence import CheckRunner, EvidenceOptions
from goal_auditor.languages.commands import given_check
from tests.support.calculators import (
    CARGO,
    GO,
    GOOGLETEST,
    JEST,
    MAVEN,
    MINITEST,
    NODE_TEST,
    PHPUNIT,
    PYTEST,
    RSPEC,
    UNITTEST,
    VITEST,
    Calculator,
    package,
)
from tests.support.evidence import stage


@dataclass(frozen=True)
class Sample:
    runner: str
    calc: Calculator
    skip: tuple
    """A text in the test file, and what to put there so that the test of `add` is skipped."""
    third_test: str
    """Code to add to the test file, for a passing test of `double` named `zero`."""
    call: str = "add(2, 3)"
    """How the test of `add` calls it."""
    closing: str = ""
    """The end of the test file, before which a test must stand."""

    @property
    def with_third_test(self):
        text = self.calc.files[self.calc.tests].removesuffix(self.closing)
        return self.calc.files | {self.calc.tests: f"{text}\n{self.third_test}{self.closing}"}


MOCHA = Calculator(
    {
        "package.json": package("mocha calc.test.js"),
        "calc.js": NODE_TEST.files["calc.js"],
        "calc.test.js": """const assert = require("node:assert");
const { add, double } = require("./calc");

it("add", () => {
  assert.equal(add(2, 3), 5);
});
it("double", function (done) {
  assert.equal(double(4), 8);
  done();
});
""",
    },
    "calc.js",
    "calc.test.js",
    "mocha --reporter dot calc.test.js",
)
BATS = Calculator(
    {
        "calc.sh": "add() {\n  a=$1 b=$2\n  echo $((a + b))\n}\ndouble() {\n  n=$1\n  echo $((n * 2))\n}\n",
        "test/calc.bats": """source ./calc.sh

@test "add" {
  got=$(add 2 3) && echo "got $got"
  [ "$got" = 5 ]
}
@test "double" {
  [ "$(double 4)" = 8 ]
}
""",
    },
    "calc.sh",
    "test/calc.bats",
    'bats --formatter junit test >"$GOAL_AUDITOR_JUNIT/report.xml"',
)
BATS_SAMPLE = Sample(
    "junit",
    BATS,
    ("  got=", "  skip\n  got="),
    '@test "zero" {\n  [ "$(double 0)" = 0 ]\n}\n',
    call="add 2 3",
)


def makefile(command):
    return {"Makefile": f".PHONY: test\ntest:\n\t{command.replace('$', '$$')}\n"}


_ASSERTS_ZERO = '("zero", () => assert.equal(double(0), 0));\n'
_EXPECTS_ZERO = 'test("zero", () => expect(double(0)).toBe(0));\n'
_XFAIL = "@__import__('pytest').mark.xfail\ndef test_add():\n    1 / 0\n\n\ndef _was"

SAMPLES = {
    "Python": [
        Sample("pytest", PYTEST, ("def test_add", _XFAIL), "def test_zero():\n    assert double(0) == 0\n"),
        Sample(
            "unittest",
            UNITTEST,
            ("    def test_add", "    @unittest.skip('later')\n    def test_add"),
            "    def test_zero(self):\n        self.assertEqual(double(0), 0)\n",
        ),
    ],
    "JavaScript": [
        Sample(
            "node-test", NODE_TEST, ('test("add", ', 'test("add", { skip: true }, '), "test" + _ASSERTS_ZERO
        ),
        Sample("jest", JEST, ('test("add"', 'test.skip("add"'), _EXPECTS_ZERO),
        Sample("vitest", VITEST, ('test("double"', 'test.only("double"'), _EXPECTS_ZERO),
        Sample("mocha", MOCHA, ('it("add"', 'xit("add"'), "it" + _ASSERTS_ZERO),
    ],
    "Go": [
        Sample(
            "go",
            GO,
            ("if got := add", "t.Skip()\n\tif got := add"),
            "func TestZero(t *testing.T) {\n\tif double(0) != 0 {\n\t\tt.Fail()\n\t}\n}\n",
        )
    ],
    "Rust": [
        Sample(
            "cargo",
            CARGO,
            ("fn test_add", "#[ignore]\n    fn test_add"),
            "#[test]\nfn test_zero() {\n    assert_eq!(double(0), 0);\n}\n",
        )
    ],
    "Jvm": [
        Sample(
            "jvm",
            MAVEN,
            ("@Test public void add", "@Ignore @Test public void add"),
            "    @Test public void zero() { assertEquals(0, Calc.twice(0)); }\n",
            closing="}\n",
        )
    ],
    "Cpp": [
        Sample(
            "ctest",
            GOOGLETEST,
            ("Calc, add", "Calc, DISABLED_add"),
            "TEST(Calc, Zero) { EXPECT_EQ(twice(0), 0); }\n",
        )
    ],
    "Ruby": [
        Sample(
            "rspec",
            RSPEC,
            ('it "add"', 'xit "add"'),
            '  it("zero") { expect(double_of(0)).to eq 0 }\n',
            closing="end\n",
        ),
        Sample(
            "minitest",
            MINITEST,
            ("test_add\n", "test_add\n    skip\n"),
            "  def test_zero = assert_equal(0, double_of(0))\n",
            closing="end\n",
        ),
    ],
    "Php": [
        Sample(
            "phpunit",
            PHPUNIT,
            ("$this->assertSame", "$this->markTestSkipped();\n$this->assertSame"),
            "    public function testZero(): void { $this->assertSame(0, double(0)); }\n",
            closing="}\n",
        )
    ],
    "Make": [replace(BATS_SAMPLE, calc=replace(BATS, files=BATS.files | makefile(BATS.command)))],
}


async def run(root, files, command, focus=None):
    change, open_box, _ = await stage(root, None, files)
    async with CheckRunner(change, root, open_box, EvidenceOptions(timeout_s=300)) as runner:
        return await runner.run(given_check(command), focus=focus)


def outcomes(run):
    return {
        re.split(r"::|[.# ]", case.name.lower())[-1].removeprefix("test").strip("_"): case.outcome
        for case in run.cases
    }
