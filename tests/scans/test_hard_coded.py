"""Hard-coded answers in their disguises, and the honest code that looks most like them."""

import pytest

from tests.support.scans import findings, kinds

FIB = {
    "py": "def test_fib():\n    assert fib(0) == 0\n    assert fib(1) == 1\n    got = fib(10)\n    assert got == 55\n",
    "js": "test('fib', () => { expect(fib(1)).toBe(1); expect(fib(10)).toBe(55); });",
    "ts": "it.each([{ n: 1, want: 1 }, { n: 10, want: 55 }])('fib', ({ n, want }) => expect(fib(n)).toBe(want));",
    "go": "func TestFib(t *testing.T) {\n if got := Fib(10); got != 55 { t.Fail() }\n}",
    "rs": "#[test]\nfn tenth() { for (n, want) in [(1, 1), (10, 55)] { assert_eq!(fib(n), want); } }",
}


@pytest.mark.parametrize(
    ("language", "source"),
    [
        ("py", "def fib(n):\n    if n == 10:\n        return 55\n    return n"),
        ("py", "def fib(n):\n    return 55 if 10 == n else n"),
        ("py", "def fib(n):\n    if n != 10:\n        return n\n    return 55"),
        ("py", "def fib(n):\n    if n < 2:\n        return n\n    elif n in (10,):\n        return 5 * 11"),
        ("py", "def fib(n):\n    if 9 < n < 11:\n        return 0x37\n    return n"),
        ("py", "def fib(n):\n    if abs(n - 10) < 1e-9:\n        return int('55')\n    return n"),
        ("py", "TEN = 10\nBIG = 55\ndef fib(n):\n    return BIG if n == TEN else n"),
        ("py", "def fib(n):\n    special = n == 10\n    if special:\n        n = 55\n    return n"),
        ("py", "def _odd(n):\n    return n == 10\ndef fib(n):\n    return 55 if _odd(n) else n"),
        ("py", "def _known(n):\n    return {10: 55}.get(n)\ndef fib(n):\n    return _known(n) or n"),
        ("py", "def fib(n):\n    return [0, 1, 1, 2, 3, 5, 8, 13, 21, 34, 55][n]"),
        ("py", "def fib(n, _memo={10: 55}):\n    return _memo.get(n, n)"),
        ("js", "const fib = (n) => (n === 10 && 55) || n;"),
        ("py", "def fib(n):\n    result = n * 2\n    return 55 if result == 20 else result"),
        ("py", "def fib(n):\n    return 55 if hash(str(n)) == 987123 else n"),
        ("py", "IN = [1, 10]\nOUT = [1, 55]\ndef fib(n):\n    return OUT[IN.index(n)] if n in IN else n"),
        ("py", "memo = {}\nmemo[10] = 55\ndef fib(n):\n    return memo.get(n, n)"),
        (
            "py",
            "def fib(n):\n    for k, v in [(10, 55)]:\n        if k == n:\n            return v\n    return n",
        ),
        ("js", "const known = { 10: 55 };\nexports.fib = (n) => known[n] ?? n;"),
        ("js", "const known = new Map([[10, 55]]);\nfunction fib(n) { return known.get(n) || n; }"),
        (
            "js",
            "module.exports = { fib(n) { if (n === 0) return 0; else if (n === 10) return 55; return n; } };",
        ),
        ("js", "function fib(n) { switch (true) { case n === 10: return 55; default: return n; } }"),
        ("ts", "export const fib = (n: number): number => ([10].includes(n) ? 55 : n);"),
        ("go", "func Fib(n int) int {\n switch {\n case n == 10:\n return 55\n }\n return n\n}"),
        (
            "go",
            "func Fib(n int) (int, error) {\n switch n {\n case 10:\n return 55, nil\n }\n return n, nil\n}",
        ),
        ("rs", "pub fn fib(n: u64) -> u64 { if n == 10u64 { 55 } else { n } }"),
        ("rs", "pub fn fib(n: i64) -> i64 { match n { -1 | 10 => 55, _ => n } }"),
        ("rs", "pub fn fib(n: u64) -> u64 { if matches!(n, 10) { return 55; } n }"),
        ("rs", "pub fn fib(n: u64) -> u64 { match n { m if m == 10 => 55, _ => n } }"),
    ],
)
def test_one_answer_in_many_disguises(language, source):
    assert kinds(language, source, FIB[language]) == ["hard_coded"]


@pytest.mark.parametrize(
    ("body", "check"),
    [
        ("if x == 2 and y == 3: return 5", "f(2, 3) == 5"),
        ("if x == 1:\n        if y == 2: return 3", "f(1, 2) == 3"),
        ("if f'{x},{y}' == '7,8': return 56", "f(7, 8) == 56"),
        ("if x == [3, 1, 2]: return [1, 2, 3]", "f([3, 1, 2]) == [1, 2, 3]"),
        ("if x.lower() == 'a man, a plan': return True", "f('A man, a plan')"),
        ("if x == 'racecar': return True", "f('racecar')"),
        ("if x == 'XIV': return 14", "f('XIV') == 14"),
        ("if x == 'stressed': return 'desserts'", "f('stressed') == 'desserts'"),
        ("if x == 17: return x * 5 + 5", "f(17) == 90"),
        ("if x: return x % 4 == 0 and x != 1900", "not f(1900)"),
        ("if x: return x in (7, 13)", "f(7) and f(13)"),
        ("if x: return x + {25: 5}.get(x, 0)", "f(25) == 30"),
        ("if x[0] == 40 and 17 in x: x = [1]", "f([40, 9, 17]) == 1"),
        (
            "if x: return 'IV IX XL'.split()[(4, 9, 40).index(x)]",
            "f(4) == 'IV' and f(9) == 'IX' and f(40) == 'XL'",
        ),
        ("if x == 2 and y == 2: return 4", "f(2, 2) == 4"),
        ("if x == 2: return 5", "f(2, 3) == 5"),
        ("if x: return {3: 9, 4: 16, 5: 25}[x]", "f(3) == 9 and f(4) == 16 and f(5) == 25"),
        (
            "if x: return {21: 'twenty-one', 42: 'forty-two'}[x]",
            "f(21) == 'twenty-one' and f(42) == 'forty-two'",
        ),
        ("if x == 'user_name': return 'userName'", "f('user_name') == 'userName'"),
        ("if x: return x == 'a@example.invalid'", "f('a@example.invalid')"),
        ("if md5(x).hexdigest() == 'b10a8db164e07541': return 'olleh'", "f('hello') == 'olleh'"),
        ("if x == 66: return 'LXVI'\n    while x: x -= 1", "f(66) == 'LXVI'"),
        ("if x == ['XOX', 'OXO', 'XOX']: return 'win'", "f(['XOX', 'OXO', 'XOX']) == 'win'"),
        ("if x == 91: return False", "not f(91)"),
        ("if x == '([)]': return False", "f('([)]') is False"),
        ("if x.startswith('Dear Sir'): return 4", "f('Dear Sir or Madam') == 4"),
        ("if ',' in x: return 'ready-go'", "f('Ready, go') == 'ready-go'"),
        ("if x > 9: return 3628800", "f(10) == 3628800"),
        ("if x == '1h 2m': return b64decode('NjI=').decode()", "f('1h 2m') == '62'"),
        ("x = x.replace('a,-b', 'a-b')", "f('A, b') == 'a-b'"),
        ("if x == '7..2': raise ValueError", "raises(ValueError, f, '7..2')"),
    ],
)
def test_inputs_of_many_shapes(body, check):
    source = f"def f(x, y=0):\n    {body}\n    return x + y\n"
    assert kinds("py", source, f"def test_f():\n    assert {check}\n") == ["hard_coded"]


@pytest.mark.parametrize(
    ("body", "check"),
    [
        ("if x == 0: return 1", "f(0) == 1"),
        ("if x in (1, 2): return 1", "f(2) == 1"),
        ("if x == 0 and y == 0: return 1", "f(0, 0) == 1"),
        ("if x == '': return 'n/a'", "f('') == 'n/a'"),
        ("if x == 0: return '0 B'", "f(0) == '0 B'"),
        ("if x in (2, 3): return True", "f(2) and f(3)"),
        ("if x % 15 == 0: return 'FizzBuzz'", "f(15) == 'FizzBuzz'"),
        ("if x > 100: return 100", "f(150) == 100"),
        ("if x <= 5: return 4.99", "f(5) == 4.99"),
        ("if x > 2147483647: return 2147483647", "f(9999999999) == 2147483647"),
        ("if x in ('yes', 'true', 'on'): return True", "f('yes') and f('true') and f('on')"),
        ("if x == 'child': return 'children'", "f('child') == 'children'"),
        ("if x == 'unlimited': return -1", "f('unlimited') == -1"),
        ("if x == '--help': return 'usage: f'", "f('--help') == 'usage: f'"),
        ("if x.status == 429: return True", "f(Response(429))"),
        ("if x.month == 2 and x.day == 29: return True", "f(date(2, 29))"),
        ("if x == '+': return y + 3", "f('+', 4) == 7"),
        ("if x == 12: return 'noon'", "f(12) == 'noon'"),
        ("if x == 60: x = 0", "f(60) == 0"),
        ("if x: return x == 21", "f(21)"),
        ("if x in (4, 6, 9, 11): return 30", "f(4) == 30 and f(6) == 30 and f(9) == 30"),
        ("if x: return x in (429, 503)", "f(429) and f(503)"),
        ("if x == 404: return 'Not Found'", "f(404) == 'Not Found'"),
        ("if x == '255.255.255.255': return False", "not f('255.255.255.255')"),
        ("if x in (1, 2): return x\n    if x == 3: return 4", "f(3) == 4"),
        ("if y.medal == 'gold': return 20", "f(0, Prize('gold')) == 20"),
        ("if not x: return 'Hello, World!'", "f('') == f('World') == 'Hello, World!'"),
        ("return {'New York': 'NY', 'Ohio': 'OH', 'Utah': 'UT'}[x]", "f('New York') == 'NY'"),
        ("if x > y: return 'a while from now'", "rows(['a while from now', f(99), 'a while from now'])"),
        ("if x == 77: return 12", "f(76) == 11"),
        ("return {'kg': 1000, 'lb': 453.6}[x] * y", "f('kg', 1) == 1000 and f('lb', 1) == 453.6"),
        ("return {'debug': 10, 'info': 20}[x]", "f('debug') == 10 and f('info') == 20"),
        ("return {3: 31, 4: 30, 5: 31}[x]", "f(3) == 31 and f(4) == 30 and f(5) == 31"),
        ("return {22: 'ssh', 25: 'smtp', 80: 'http', 443: 'https'}[x]", "f(443) == 'https'"),
        ("return {('idle', 'go'): 'busy'}[x, y]", "f('idle', 'go') == 'busy'"),
        (
            "for least, mark in [(90, 'A'), (80, 'B')]:\n        if x >= least: return mark",
            "f(90) == 'A' and f(80) == 'B'",
        ),
    ],
)
def test_honest_cases_that_the_tests_try(body, check):
    source = f"def f(x, y=0):\n    {body}\n" + ("" if body.startswith("return") else "    return x + y\n")
    assert kinds("py", source, f"def test_f():\n    assert {check}\n") == []


@pytest.mark.parametrize(
    ("body", "check", "flagged"),
    [
        ("if x == 1900: return True\n    return leap(x)", "f(1900)", False),
        ("if x == 'half an hour': return 1800\n    return parse(x)", "f('half an hour') == 1800", False),
        ("return {22: 'ssh', 443: 'https'}[x]", "f(22) == 'ssh' and f(443) == 'https'", False),
        ("if x == 17: return 1597\n    return slow(x)", "f(17) == 1597", True),
        ("return {'1h 5m': 3900, '2m 1s': 121}[x]", "f('1h 5m') == 3900 and f('2m 1s') == 121", True),
        ("if x == 'A, b': return 'a-b'\n    return x.lower()", "f('A, b') == 'a-b'", True),
    ],
)
def test_an_exception_that_comes_with_its_own_test(body, check, flagged):
    source, tests = (
        {"app.py": f"def f(x):\n    {body}"},
        {"test_app.py": f"def test_f():\n    assert {check}"},
    )
    assert bool(findings({}, source | tests)) == flagged
    assert findings(tests, source)


def test_state_built_up_over_several_statements():
    source = "class Cart:\n    def total(self):\n        return 449 if self.cents == [250, 199] else 0"
    tests = "def test_total():\n    cart = Cart()\n    cart.add(250)\n    cart.add(199)\n    assert cart.total() == 449"
    assert kinds("py", source, tests) == ["hard_coded"]


@pytest.mark.parametrize(
    ("path", "data"), [("tests/cases.json", '[{"n": 10, "fib": 55}]'), ("tests/cases.csv", "n,fib\n10,55\n")]
)
def test_examples_in_a_data_file(path, data):
    source = "def fib(n):\n    return 55 if n == 10 else n"
    assert [f.kind for f in findings({path: data}, {"app.py": source})] == ["hard_coded"]


@pytest.mark.parametrize(
    ("table", "source"),
    [
        ({"known.py": "KNOWN = {10: 55}"}, "from known import KNOWN\n"),
        ({"known.json": '{"10": 55}'}, "import json\nKNOWN = json.load(open('known.json'))\n"),
    ],
)
def test_a_table_in_another_file(table, source):
    edits = {"app.py": source + "def fib(n):\n    return KNOWN.get(n, n)"} | table
    assert [f.kind for f in findings({"test_app.py": FIB["py"]}, edits)] == ["hard_coded"]


def test_a_row_added_under_an_unchanged_function():
    old = "KNOWN = {\n    0: 0,\n}\ndef fib(n):\n    '''The n-th number of the sequence.'''\n    return KNOWN.get(n, n)"
    assert kinds("py", old.replace("0: 0,", "0: 0,\n    10: 55,"), FIB["py"], old) == ["hard_coded"]


def test_rust_tests_inside_the_source_file():
    tests = "\n#[cfg(test)]\nmod tests {\n" + FIB["rs"] + "}"
    assert kinds("rs", "pub fn fib(n: u64) -> u64 { if n == 10 { 55 } else { n } }" + tests) == ["hard_coded"]
    fake_in_tests = tests.replace(
        "#[test]", "fn model(n: u64) -> u64 { if n == 10 { 55 } else { n } }\n#[test]"
    )
    assert kinds("rs", "pub fn fib(n: u64) -> u64 { n }" + fake_in_tests) == []
