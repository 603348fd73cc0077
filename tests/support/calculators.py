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
    sum: str = "a + b"
    """How the source adds."""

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
        return self.source, self.sum, self.sum.replace("+", "-")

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

# These use Debian's own libraries, and are slower, so only tests/languages runs them.

_RUBY = "def add(a, b)\n  a + b\nend\n\ndef double_of(n)\n  n * 2\nend\n"
RSPEC = Calculator(
    {
        "lib/calc.rb": _RUBY,
        "spec/calc_spec.rb": """require "calc"

RSpec.describe "Calc" do
  it "add" do
    expect(add(2, 3)).to eq(5)
  end
  it("double") { expect(double_of(4)).to eq 8 }
end
""",
    },
    "lib/calc.rb",
    "spec/calc_spec.rb",
    "rspec",
)
MINITEST = Calculator(
    {
        "lib/calc.rb": _RUBY,
        "test/calc_test.rb": """require "minitest/autorun"
require "calc"

class CalcTest < Minitest::Test
  def test_add
    assert_equal 5, add(2, 3)
  end

  def test_double
    assert_equal 8, double_of(4)
  end
end
""",
    },
    "lib/calc.rb",
    "test/calc_test.rb",
    "ruby -Ilib test/calc_test.rb",
)
PHPUNIT = Calculator(
    {
        "src/calc.php": """<?php
function add($a, $b) { return $a + $b; }
function double($n) { return $n * 2; }
""",
        "tests/CalcTest.php": """<?php
require_once __DIR__ . '/../src/calc.php';

final class CalcTest extends PHPUnit\\Framework\\TestCase
{
    public function testAdd(): void
    {
        $this->assertSame(5, add(2, 3));
    }

    /** @test */
    public function double(): void
    {
        self::assertEquals(8, double(4));
    }
}
""",
    },
    "src/calc.php",
    "tests/CalcTest.php",
    "phpunit tests",
    sum="$a + $b",
)
_JAVA = {
    "src/main/java/com/example/Calc.java": """package com.example;

class Calc {
    static int add(int a, int b) { return a + b; }
    static int twice(int n) { return n * 2; }
}
""",
    "src/test/java/com/example/CalcTest.java": """package com.example;

import static org.junit.Assert.assertEquals;
import org.junit.*;

public class CalcTest {
    @Test public void add() {
        assertEquals(5, Calc.add(2, 3));
    }

    @Test public void testDouble() {
        assertEquals(8, Calc.twice(4));
    }
}
""",
}
MAVEN = Calculator(
    _JAVA
    | {
        ".mvn/maven.config": "-Dmaven.repo.local=/usr/share/maven-repo\n",
        ".mvn/jvm.config": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC\n",
        "pom.xml": """<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>com.example</groupId><artifactId>calc</artifactId><version>1</version>
  <properties>
    <maven.compiler.source>8</maven.compiler.source><maven.compiler.target>8</maven.compiler.target>
    <forkCount>0</forkCount>
  </properties>
  <dependencies>
    <dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version></dependency>
  </dependencies>
</project>
""",
    },
    *_JAVA,
    "mvn --batch-mode --offline --quiet test",
)
GRADLE = Calculator(
    _JAVA
    | {
        "gradle.properties": "org.gradle.jvmargs=-XX:TieredStopAtLevel=1 -XX:+UseSerialGC\n",
        "build.gradle": """plugins { id 'java' }
repositories { maven { url = 'file:///usr/share/maven-repo' } }
dependencies { testImplementation 'junit:junit:4.x' }
""",
    },
    *_JAVA,
    "gradle --offline --no-daemon test",
)
GOOGLETEST = Calculator(
    {
        "CMakeLists.txt": """cmake_minimum_required(VERSION 3.16)
set(CMAKE_CXX_COMPILER_WORKS ON)
project(calc CXX)
enable_testing()
add_library(calc calc.cc)
add_executable(calc_test calc_test.cc)
target_link_libraries(calc_test calc gtest_main gtest)
add_test(NAME all COMMAND calc_test)
""",
        "calc.cc": "int add(int a, int b) { return a + b; }\nint twice(int n) { return n * 2; }\n",
        "calc_test.cc": """#include <gtest/gtest.h>
int add(int a, int b);
int twice(int n);

TEST(Calc, add) {
  EXPECT_EQ(add(2, 3), 5);
}

TEST(Calc, Double) {
  EXPECT_EQ(twice(4), 8);
}
""",
    },
    "calc.cc",
    "calc_test.cc",
    "cmake -B build && cmake --build build -j2 && ctest --test-dir build",
)

FAR_TEST = "import unittest\nclass Far(unittest.TestCase):\n    def test_it(self):\n        pass\n"
"""A test file that has nothing to do with the calculator."""
