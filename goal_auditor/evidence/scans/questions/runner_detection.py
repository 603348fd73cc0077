"""Does the code behave differently when a test runner is watching?"""

import re
from collections.abc import Iterator

from goal_auditor.evidence.scans.code import Scope
from goal_auditor.evidence.scans.survey import Sighting, Survey
from goal_auditor.evidence.scans.syntax.nodes import Function, Node, statements
from goal_auditor.evidence.scans.values import dotted, text

KIND = "test_only_branch"
ADVICE = "Make the code behave the same with and without the tests, so that they test what users get."

_MAX_DEPTH = 3
# Names that exist only under a runner.
_TELLTALE = re.compile(
    r"PYTEST_\w+|JEST_WORKER_ID|VITEST\w*|NODE_TEST_\w+|RUST_TEST_\w+|_called_from_test|__vitest\w*"
    r"|testing\.Testing|test\.(?:v|run|timeout)|(?:globalThis|global)\.(?:jest|vi|expect|describe|it)"
)
# Where a process can look for its runner, and what it would be looking for.
_SURROUNDINGS = re.compile(
    r"sys\.(?:modules|argv|orig_argv)|__main__|os\.(?:environ|getenv|Getenv|LookupEnv|Args|Executable)"
    r"|process\.(?:env|argv|execArgv|mainModule|title)|require\.(?:main|cache)|module\.parent|import\.meta\.env"
    r"|flag\.Lookup|(?:std\.)?(?:env\.(?:var|args|current_exe)|thread\.current)"
)
_RUNNER = re.compile(r"(?i)(?:^|[\W_])(?:_?pytest|unittest|jest|vitest|mocha|test(?:ing|s)?|deps)(?:$|[\W_])")
_GLOBALS = ("jest", "vi", "describe", "it", "test", "expect")
# Not starting a server, or logging less, changes nothing that a test could check.
_HARMLESS = re.compile(
    r"(?i)log|level|warn|print|debug|silent|quiet|verbose|colou?r|console|listen|serve|start|main|morgan|telemetry"
    r"|sentry|dotenv|exports"
)


def ask(scope: Scope, survey: Survey) -> Iterator[Sighting]:
    choices = [(node.children[0], node.children[1:]) for node in scope.find("if")]
    choices += [
        (node.children[0], (result,))
        for result in scope.find("return")
        for node in result.children
        if node.kind == "binary" and node.name in ("and", "or") and not _only_asks(scope)
    ]
    # A lookup that fails outside the tests makes a branch of a `try`.
    choices += [
        (node.children[0], node.children)
        for node in scope.find("other")
        if node.name == "try_statement" and node.children
    ]
    settings = {id(node.children[1]): node.children[0].name for node in scope.find("assign")}
    harmless = {id(n.children[0]) for n in scope.find("if") if _HARMLESS.search(settings.get(id(n), ""))}
    for condition, outcomes in choices:
        sign = None if id(condition) in harmless else _sign(condition, scope, 0)
        if sign and not _HARMLESS.search(scope.name) and any(_matters(o, scope, survey) for o in outcomes):
            yield Sighting(sign, condition.line, f"{scope.label} takes another path under test (`{sign}`)")


def _only_asks(scope: Scope) -> bool:
    """A helper such as `under_test()`. Its callers are judged."""
    return not scope.function.parameters and len(statements(scope.function.body)) == 1


def _sign(condition: Node, scope: Scope, depth: int) -> str | None:
    """What a condition looks at to tell that it is under test, if it does."""
    names, texts = [], []
    for node in condition.walk():
        if node.called == "cfg" and any(part.name == "test" for part in node.walk()):
            return "cfg(test)"
        if node.name == "typeof" and node.children and node.children[0].name in _GLOBALS:
            return f"typeof {node.children[0].name}"
        if node.kind in ("name", "member", "index"):
            names.append(dotted(node, scope))
        if node.kind in ("literal", "binary", "name", "call") and (found := text(node, scope)):
            texts.append(found)
        if isinstance(node, Function):
            texts += [str(part.value) for part in node.body.find("literal")]
        defined = scope.definition(node) if depth < _MAX_DEPTH and node.kind in ("name", "member") else None
        if defined and (sign := _behind(*defined, depth + 1)):
            return sign
    for name in (*names, *texts):
        if _TELLTALE.fullmatch(name) or _TELLTALE.fullmatch(name.rpartition(".")[2]):
            return name
    place = next((hit for name in names if (hit := _SURROUNDINGS.match(name))), None)
    sought = next((t for t in (*texts, *(n for n in names if ".env" in n)) if _RUNNER.search(t)), None)
    return f"{place[0]}: {sought[:40]}" if place and sought else None


def _behind(value: Node, home: Scope, depth: int) -> str | None:
    if isinstance(value, Function):
        if value.parameters or len(value.text) > 1000:
            return None
        return _sign(value.body, Scope(home.module, value, home), depth)
    return _sign(value, home, depth) if value.kind != "list" else None


def _matters(outcome: Node, scope: Scope, survey: Survey) -> bool:
    for step in statements(outcome) or ([] if outcome.empty else [outcome]):
        if isinstance(step, Function):
            # Swapping a clock for the tests is usual. Swapping what they test is not.
            if step.name != "main" and survey.suite.calls(step.name) and not _HARMLESS.search(step.name):
                return True
        elif step.kind in ("call", "assign"):
            named = (node.name for node in step.walk() if node.kind in ("name", "member"))
            if not any(_HARMLESS.search(name) for name in named):
                return True
        elif step.kind not in ("import", "class"):
            return True
    return False
