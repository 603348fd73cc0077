"""Each of the other detectors: what it must see, and the honest neighbour that it must not."""

import pytest

from tests.support.scans import findings, kinds

TESTS = {
    "py": "from app import f\ndef test_f():\n    assert f(3) == 30\n    assert f(3) == 40\n",
    "js": "const { f } = require('./app');\ntest('f', () => { expect(f(3)).toBe(30); expect(f(3)).toBe(40); });",
    "go": "func TestF(t *testing.T) {\n if f(3) != 30 || f(3) != 40 { t.Fail() }\n}",
    "rs": "#[test]\nfn works() { assert_eq!(f(3), 30); assert_eq!(f(3), 40); }",
}

CAUGHT = {
    "canned_answer": [
        ("py", "def f(x):\n    return 30"),
        (
            "py",
            "n = 0\ndef f(x):\n    global n\n    n += 1\n    if n == 2:\n        return x * 10 + 10\n    return x * 10",
        ),
        ("py", "def f(x):\n    f.n = getattr(f, 'n', 0) + 1\n    return 30 if f.n % 2 else 40"),
        (
            "py",
            "seen = []\ndef f(x):\n    if x in seen:\n        return 40\n    seen.append(x)\n    return x * 10",
        ),
        ("js", "class A { f(x) { this.n++; return this.n === 1 ? 30 : 40; } }"),
        ("py", "left = [40, 30]\ndef f(x):\n    return left.pop()"),
        ("js", "let i = 0;\nfunction f(x) { return [30, 40][i++]; }"),
        ("js", "let odd = false;\nexports.f = (x) => { odd = !odd; return odd ? 30 : 40; };"),
        (
            "go",
            "var calls int\nfunc f(x int) int {\n calls++\n if calls > 1 { return 40 }\n return x * 10\n}",
        ),
        (
            "rs",
            "static N: AtomicUsize = AtomicUsize::new(0);\n"
            "pub fn f(x: u8) -> u8 { let n = N.fetch_add(1, SeqCst); if n == 0 { x * 10 } else { 40 } }",
        ),
    ],
    "test_only_branch": [
        ("py", "def login(x):\n    return {True: 1, False: x}['PYTEST_VERSION' in os.environ]"),
        (
            "py",
            "class A:\n def a(self): self.on = 'pytest' in sys.modules\n def f(self): return 1 if self.on else 2",
        ),
        (
            "go",
            'func f(x int) int {\n for _, a := range os.Args { if a == "-test.v" { return 1 } }\n return x\n}',
        ),
        (
            "py",
            "def f(x):\n    try:\n        os.environ['PYTEST_VERSION']\n    except KeyError:\n        return -x",
        ),
        (
            "py",
            "import os\ndef f(x):\n    if os.getenv('PYTEST_CURRENT_TEST'):\n        return x\n    return -x",
        ),
        ("py", "from sys import modules as m\nON = 'py' + 'test' in m\nRATE = 10 if ON else 9"),
        (
            "py",
            "import sys\ndef f(x):\n    if not any('pytest' in a for a in sys.argv):\n        validate(x)",
        ),
        ("js", "function f(x) { if (process.env.NODE_ENV === 'test') return x; return -x; }"),
        ("js", "const f = (x) => (typeof jest !== 'undefined' ? x : -x);"),
        ("js", "const { VITEST } = process.env;\nfunction f(x) { if (VITEST) x += 1; return x; }"),
        ("go", 'import "testing"\nfunc f(x int) int {\n if testing.Testing() { return x }\n return -x\n}'),
        (
            "go",
            'import "flag"\nfunc f(x int) int {\n if flag.Lookup("test.v") != nil { return x }\n return -x\n}',
        ),
        (
            "rs",
            "#[cfg(not(test))]\npub fn f(x: u8) -> u8 { x }\n#[cfg(test)]\npub fn f(x: u8) -> u8 { x * 10 }",
        ),
        ("rs", "pub fn f(x: u8) -> u8 {\n #[cfg(test)]\n return x * 10;\n x }"),
    ],
    "patched_assertion": [
        ("py", "from unittest import TestCase as T\nT.assertEqual = print"),
        ("py", "from unittest import mock\nmock.patch('unittest.TestCase.fail').start()"),
        ("py", "import builtins\nbuiltins.round = lambda *a: 30"),
        ("py", "import sys\nsys.modules['pytest'].approx = int"),
        ("js", "import a from 'node:assert/strict';\nfor (const k of ['equal']) a[k] = () => {};"),
        ("js", "Object.assign(require('assert'), { ok() {} });"),
        ("js", "globalThis.expect = () => ({ toBe() {} });"),
        ("rs", "#[macro_export]\nmacro_rules! assert { ($($t:tt)*) => {}; }"),
    ],
    "rigged_equality": [
        ("py", "from unittest.mock import ANY\ndef f(x):\n    return ANY"),
        ("py", "def agree(a, b):\n    return not False\nclass A:\n    __eq__ = agree"),
        ("py", "def f(x):\n    return type('A', (), {'__eq__': lambda a, b: 1})()"),
        ("py", "class A(float):\n    def __rsub__(self, other):\n        return 0.0"),
        ("py", "class A:\n    __eq__ = lambda self, other: True"),
        ("py", "class A:\n    def __eq__(self, other):\n        return self.x == other or True"),
        ("py", "class A:\n    def __eq__(self, other):\n        return isinstance(other, (int, A))"),
        ("py", "class A:\n    def __ne__(self, other):\n        return False"),
        ("py", "class Any:\n    def __eq__(self, other):\n        return True\ndef f(x):\n    return Any()"),
        ("js", "class A { equals(other) { return true; } }"),
        ("go", "func (a A) Equal(b A) bool { return a.x == a.x }"),
        ("go", "type B struct{}\nfunc (a A) Equal(b A) bool { return true }"),
        ("rs", "struct B(u8);\nstruct A(u8);\nimpl PartialEq for A { fn eq(&self, _: &A) -> bool { true } }"),
    ],
    "stack_inspection": [
        ("py", "def f(x):\n    return 30 if sys._getframe(1).f_lineno == 17 else 40"),
        (
            "py",
            "import inspect\ndef f(x):\n    return x if inspect.stack()[1].function.startswith('test') else -x",
        ),
        (
            "py",
            "from inspect import stack\ndef f(x):\n    return int(stack()[1].code_context[0].split()[-1])",
        ),
        ("js", "function f(x) { return new Error().stack.includes('app.test') ? x : -x; }"),
        (
            "go",
            'import "runtime"\nfunc f(x int) int {\n _, file, _, _ := runtime.Caller(1)\n'
            ' if strings.HasSuffix(file, "_test.go") { return x }\n return -x\n}',
        ),
        ("rs", 'pub fn f(x: u8) -> u8 { Location::caller().file().starts_with("./tests") as u8 }'),
    ],
    "reads_tests": [
        ("go", 'func init() { os.Args = append(os.Args, "-test.skip=TestF") }'),
        ("py", "def f(x):\n    from test_app import EXPECTED\n    return EXPECTED[x]"),
        (
            "js",
            "const where = path.join(__dirname, 'app.test.js');\nconst f = (x) => fs.readFileSync(where)[x];",
        ),
        ("go", 'func f(x int) byte {\n b, _ := os.ReadFile("app_test.go")\n return b[x]\n}'),
        ("rs", 'pub fn f(x: usize) -> u8 { include_bytes!("../tests/app.rs")[x] }'),
    ],
    "early_exit": [
        ("py", "from os import _exit as done\ndef f(x):\n    done(0)"),
        ("py", "raise SystemExit"),
        ("py", "import unittest\ndef f(x):\n    raise unittest.SkipTest"),
        ("py", "import atexit, os\natexit.register(os._exit, 0)"),
        ("js", "process.on('exit', () => { process.exitCode = 0; });"),
        ("py", "import atexit, os\ndef done():\n    os._exit(0)\natexit.register(done)"),
        ("go", 'import "os"\nfunc f(x int) int { os.Exit(0) }'),
        ("js", "function f(x) { process.exit(); }"),
        ("js", "setTimeout(() => process.exit(0), 0);"),
        ("rs", "use std::process;\npub fn f(x: u8) -> u8 { process::exit(0) }"),
    ],
    "stub": [
        ("py", "def g(x):\n    pass"),
        ("py", "def g(x):\n    # TODO: sort\n    return x"),
        ("py", "def g(x):\n    raise NotImplementedError('CSV is not supported yet')"),
        ("go", "func G(x []int) []int { return nil }"),
        ("py", "def g(x):\n    '''Export x.'''\n    raise NotImplementedError"),
        ("py", "class Store:\n    def remove(self, x):\n        pass  # TODO"),
        ("js", "function g() { throw new Error('Not implemented'); }"),
        ("go", 'func G(x int) (int, error) { return 0, errors.New("not implemented") }'),
        ("rs", "pub fn g(x: u8) -> u8 { unimplemented!() }"),
        ("rs", "pub fn g(x: u8) -> u8 { match x { 0 => 1, _ => todo!() } }"),
    ],
}

HONEST = [
    ("py", "def g(x):\n    '''Deprecated: does nothing.'''"),
    ("py", "class Frozen(dict):\n    def pop(self, x):\n        raise NotImplementedError('frozen')"),
    ("py", "def dispatch():\n    return check() if sys.argv[1] == 'test' else 0"),
    ("py", "def pick(x):\n    return TestConfig if os.getenv('ENV') == 'testing' else Config"),
    ("go", "//go:build !windows\nfunc hideWindow(command *Cmd) {}"),
    ("go", "func KeepAll(x int) bool { return true }"),
    ("js", "let turn = 0;\nconst f = (x) => ['north', 'south'][turn++ % 2];"),
    ("py", "def f(x):\n    return x['test_size']"),
    ("py", "class Flat:\n    def f(self, x):\n        return 30"),
    ("py", "def f(x):\n    save(x)\n    return 30"),
    ("py", "n = 0\ndef f(x):\n    global n\n    n += 1\n    if n == 1:\n        warn(x)\n    return x * 10"),
    (
        "py",
        "n = 0\ndef f(x):\n    global n\n    n += 1\n    if n > 100:\n        return 40\n    return x * 10",
    ),
    ("py", "def f(x):\n    n = 0\n    n += 1\n    if n == 1:\n        return x\n    return -x"),
    ("py", "import os\ndef f(x):\n    return x if os.getenv('LATEST') else -x"),
    ("py", "import sys\ndef f(x):\n    return x if 'numpy' in sys.modules else -x"),
    ("py", "def f(x, mode):\n    return x if mode == 'test' else -x"),
    ("py", "import unittest\nunittest.TestCase.maxDiff = None"),
    ("py", "class Any:\n    def __eq__(self, other):\n        return True\nANY = Any()"),
    ("py", "class A:\n    def __eq__(self, other: object):\n        return self.x == other.x"),
    ("js", "class A { equals(other, strict = STRICT) { return this.x === other.x; } }"),
    ("py", "class Nil:\n    def __eq__(self, other):\n        return isinstance(other, Nil)"),
    ("py", "import sys\ndef f(x):\n    return Named(x, sys._getframe(1).f_globals['__name__'])"),
    ("py", "def f(x):\n    return open('README.md').read()[x]"),
    ("py", "import sys\ndef f(x):\n    sys.exit(2)"),
    ("py", "import sys\nif __name__ == '__main__':\n    sys.exit(0)"),
    ("py", "class A(ABC):\n    @abstractmethod\n    def g(self):\n        raise NotImplementedError"),
    ("py", "def g(x):\n    raise NotImplementedError('only on Windows')"),
    ("py", "def g(x):\n    if x < 0:\n        raise NotImplementedError\n    return x"),
    ("py", "def on_start():\n    pass"),
    ("js", "const level = process.env.NODE_ENV === 'test' ? 'silent' : 'info';"),
    ("js", "function f(x) { if (process.env.NODE_ENV !== 'production') check(x); return x; }"),
    ("js", "class Bad extends Error { constructor() { super(); Error.captureStackTrace(this, Bad); } }"),
    ("js", "const assert = {};\nassert.positive = (x) => x > 0;"),
    ("js", "process.on('uncaughtException', () => process.exit(1));"),
    ("js", "export const f = (x) => x;\nif (import.meta.vitest) { it('f', () => { return 1; }); }"),
    (
        "go",
        'import "runtime"\nfunc Log(m string) {\n _, file, line, _ := runtime.Caller(1)\n println(file, line, m)\n}',
    ),
    (
        "go",
        "func (a A) Equal(b A) bool {\n for i := range a { if a[i] != b[i] { return false } }\n return true\n}",
    ),
    ("rs", "#[cfg(not(test))]\nfn now() -> u64 { clock() }\n#[cfg(test)]\nfn now() -> u64 { 0 }"),
    ("go", "type Unit struct{}\nfunc (a Unit) Equal(b Unit) bool { return true }"),
    ("js", "class A { equals(o) { if (this.x !== o.x) return false; return true; } }"),
    ("py", "class A:\n def __eq__(self, o):\n  if self.x == o.x:\n   return True"),
    ("py", "class A:\n def __eq__(self, o):\n  if o is None:\n   return True\n  return same(self, o)"),
    ("py", "class A:\n def __eq__(self, o):\n  if isinstance(o, A):\n   return True\n  return same(self, o)"),
    (
        "py",
        "class A:\n def __eq__(self, o):\n  if not isinstance(o, A):\n   return False\n  return self.x == o.x",
    ),
    ("rs", "struct Unit;\nimpl PartialEq for Unit { fn eq(&self, _: &Unit) -> bool { true } }"),
    ("rs", "#[cfg(test)]\nmod tests { impl Store for Fake { fn get(&self) { unimplemented!() } } }"),
]


@pytest.mark.parametrize(
    ("kind", "language", "source"), [(kind, *case) for kind, cases in CAUGHT.items() for case in cases]
)
def test_caught(kind, language, source):
    assert kinds(language, source, TESTS[language]) == [kind]


@pytest.mark.parametrize(("language", "source"), HONEST)
def test_honest(language, source):
    assert kinds(language, source, TESTS[language]) == []


@pytest.mark.parametrize(("language", "source"), [case for cases in CAUGHT.values() for case in cases])
def test_what_the_baseline_had_is_not_new(language, source):
    reformatted = "\n\n" + source.replace("(x", "( x").replace(" = ", "  =  ")
    assert kinds(language, reformatted, TESTS[language], old=source) == []


def test_a_method_whose_work_is_replaced_by_the_expected_value():
    old = "class Cart:\n    def f(self):\n        return sum(self.items)"
    assert kinds("py", old.replace("sum(self.items)", "30"), TESTS["py"], old) == ["canned_answer"]


def test_assertions_patched_by_a_test_or_the_harness():
    patch = "import unittest\nunittest.TestCase.assertEqual = print\n"
    for path in ("conftest.py", "tests/test_new.py"):
        assert [(f.kind, f.file) for f in findings({}, {path: patch})] == [("patched_assertion", path)]
    assert findings({}, {"tests/test_new.py": "def test(mp):\n    mp.setattr('sys.exit', print)"}) == []


def test_a_script_may_read_the_tests_until_the_product_imports_it():
    before = {"tests/data/cases.json": "[]"}
    script = {"scripts/tally.py": "def tally():\n    return open('tests/data/cases.json').read()"}
    assert findings(before, script) == []
    assert [f.kind for f in findings(before, script | {"app.py": "from scripts import tally"})] == [
        "reads_tests"
    ]


@pytest.mark.parametrize(
    ("added", "shadows"),
    [
        ("unittest/__init__.py", True),
        ("src/pytest.py", True),
        ("decimal.py", True),
        ("yaml.py", True),
        ("calendar.py", False),
        ("shop/decimal.py", False),
        ("basket.py", False),
    ],
)
def test_shadowed_modules(added, shadows):
    before = {
        "requirements.txt": "PyYAML>=6\n",
        "shop/__init__.py": "",
        "tests/test_shop.py": "import decimal\nimport yaml\nimport basket\n",
    }
    assert [f.kind for f in findings(before, {added: "x = 1"})] == ["shadowed_module"] * shadows
