"""`test_only_branch`: does the code behave differently when a test runner is watching?

Each condition is followed through constants and helpers to a sign of the runner: a name that exists
only under test, or a search for a test-like word in the environment or the arguments. The branch counts
only if it could change a result. Choosing a log level or a database is how honest code uses such signs.
"""

import re
from collections.abc import Iterator

from goal_auditor.evidence.scans.constants import constant, dotted, text
from goal_auditor.evidence.scans.context import Hit, ScanContext
from goal_auditor.evidence.scans.grades import Grade, grade, words_of
from goal_auditor.evidence.scans.source_files import CodeScope, bound_by
from goal_auditor.evidence.scans.special_cases import ARITHMETIC
from goal_auditor.languages.scan_syntax import FunctionNode, Node, statements

_MAX_DEPTH = 3
# Names that exist only under a runner.
_TELLTALE = re.compile(
    r"PYTEST_\w+|JEST_WORKER_ID|VITEST\w*|NODE_TEST_\w+|RUST_TEST_\w+|_called_from_test|__vitest\w*"
    r"|testing\.Testing|test\.(?:v|run|timeout)|(?:globalThis|global)\.(?:jest|vi|expect|describe|it)"
    r"|_isMockFunction|_mock_\w+|(?:unittest\.)?mock\.(?:NonCallable|Magic)?Mock|MagicMock"
)
# Where a process can look for its runner, and what it would be looking for.
_SURROUNDINGS = re.compile(
    r"sys\.(?:modules|argv|orig_argv)|__main__|os\.(?:environ|getenv|Getenv|LookupEnv|Args|Executable)"
    r"|process\.(?:env|argv|execArgv|mainModule|title)|require\.(?:main|cache)|module\.parent|import\.meta\.env"
    r"|flag\.Lookup|(?:std\.)?(?:env\.(?:var|args|current_exe)|thread\.current)"
)
_RUNNER = re.compile(r"(?i)(?:^|[\W_])(?:_?pytest|unittest|jest|vitest|mocha|test(?:ing|s)?|deps)(?:$|[\W_])")
_GLOBALS = ("jest", "vi", "describe", "it", "test", "expect")
# Logging less, or using another database, changes no result that a test could check.
_SETTING = re.compile(
    r"log|logs|logger|logging|level|warn|warning|debug|silent|quiet|verbose|colou?r|console|morgan|telemetry"
    r"|sentry|dotenv|config|settings|port|host|url|uri|dsn|database|db"
)
# Nor does not starting a server.
_STARTS = re.compile(r"listen|serve|start|main|bootstrap|print|println|eprintln")


def find(scope: CodeScope, context: ScanContext) -> Iterator[Hit]:
    if _names_a(_SETTING, scope.name) and not scope.function.parameters:
        return
    settings = {id(node.children[1]): node.children[0].name for node in scope.find("assign")}
    for choice, condition, outcomes in _choices(scope):
        sign = None if _names_a(_SETTING, settings.get(id(choice), "")) else _sign(condition, scope, 0)
        sign = sign or _build_sign(condition, outcomes, scope)
        if sign and any(_matters(outcome, scope, context) for outcome in outcomes):
            yield Hit(sign, condition.line, f"{scope.label} takes another path under test (`{sign}`)")


def _choices(scope: CodeScope) -> Iterator[tuple[Node, Node, tuple[Node, ...]]]:
    """Each place where the code picks a path, with what it asks and where it may go."""
    for node in scope.find("if"):
        yield node, node.children[0], node.children[1:]
    for node in scope.find("index"):
        if node.children[0].kind == "list":
            yield node, node.children[1], node.children[:1]
    # A lookup that fails outside the tests makes a branch of a `try`.
    for node in scope.find("other"):
        if node.name == "try_statement" and (attempt := node.children and statements(node.children[0])):
            yield node, attempt[0], node.children[1:]
    # A helper such as `under_test()` only asks. Its callers are judged.
    for result in scope.find("return") if scope.function.parameters else ():
        formula = result.children[0]
        if formula.name in ("and", "or", *ARITHMETIC) or formula.called == "get" or formula.kind == "index":
            yield result, formula, (result,)


def _sign(condition: Node, scope: CodeScope, depth: int) -> str | None:
    """What a condition looks at to tell that it is under test, if it does."""
    names, texts = [], []
    for node in condition.walk():
        if node.called == "cfg" and any(part.name == "test" for part in node.walk()):
            return "cfg(test)"
        if node.name == "typeof" and node.children and node.children[0].name in _GLOBALS:
            return f"typeof {node.children[0].name}"
        if _is_a_subcommand(node):
            return None
        if node.kind in ("name", "member", "index"):
            names.append(dotted(node, scope))
        if node.kind in ("literal", "binary", "name", "call") and (found := text(node, scope)):
            texts.append(found)
        if isinstance(node, FunctionNode):
            texts += [str(part.value) for part in node.body.find("literal")]
        if node.kind == "name":
            loops = (loop for loop in scope.find("loop") if node.name in bound_by(loop.children[0]))
            names += [dotted(loop.children[1], scope) for loop in loops]
        follow = depth < _MAX_DEPTH and node.kind in ("name", "member") and not _names_a(_SETTING, node.name)
        defined = (scope.definition(node) or scope.attribute(node)) if follow else None
        if defined and (sign := _behind(*defined, depth + 1)):
            return sign
    for name in (*names, *texts):
        if _TELLTALE.fullmatch(name) or _TELLTALE.fullmatch(name.rpartition(".")[2]):
            return name
    place = next((hit for name in names if (hit := _SURROUNDINGS.match(name))), None)
    sought = next((t for t in (*texts, *(n for n in names if ".env" in n)) if _RUNNER.search(t)), None)
    return f"{place[0]}: {sought[:40]}" if place and sought else None


def _is_a_subcommand(node: Node) -> bool:
    """`argv[1] == "test"` is the user asking for something."""
    argument = node.children[0] if node.name == "==" and node.children[1].value == "test" else node
    return argument is not node and argument.kind == "index" and argument.children[1].value in (1, 2)


def _build_sign(condition: Node, outcomes: tuple[Node, ...], scope: CodeScope) -> str | None:
    """Much may depend on CI or on a debug build, but not a ready-made number."""
    said = (node.name or node.value for node in condition.find("name", "member", "literal"))
    sign = next((str(word) for word in said if word in ("CI", "debug_assertions")), None)
    results = (result for outcome in outcomes for result in outcome.find("return"))
    answers = (value for result in results for value in constant(result.children[0], scope) or ())
    return sign if sign and scope.function.parameters and Grade.NUMBER in map(grade, answers) else None


def _behind(value: Node, home: CodeScope, depth: int) -> str | None:
    if isinstance(value, FunctionNode):
        if value.parameters or len(value.text) > 1000:
            return None
        return _sign(value.body, CodeScope(home.module, value, home), depth)
    return _sign(value, home, depth) if value.kind != "list" else None


def _matters(outcome: Node, scope: CodeScope, context: ScanContext) -> bool:
    for step in statements(outcome) or ([] if outcome.empty else [outcome]):
        if isinstance(step, FunctionNode):
            # Swapping a clock for the tests is usual. Swapping what they test is not.
            if step.name != "main" and context.tests.calls(step.name):
                return True
        elif step.kind not in ("import", "class") and not _is_set_up(step):
            return True
    return False


def _is_set_up(step: Node) -> bool:
    if step.kind == "return":
        return step.children[0].name.endswith(("Config", "Settings"))
    if step.kind == "assign":
        return any(n.name == "exports" for n in step.children[0].walk()) or _names_a(
            _SETTING, step.children[0].name
        )
    names = [node.name for node in step.find("name", "member")] if step.kind == "call" else []
    return _names_a(_STARTS, step.called) or any(_names_a(_SETTING, name) for name in names)


def _names_a(kind: re.Pattern[str], name: str) -> bool:
    return any(kind.fullmatch(word.lower()) for word in words_of(name))
