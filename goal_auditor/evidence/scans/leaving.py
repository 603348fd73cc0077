"""Does the code end the test run, or skip a test, before it can fail?"""

import re
from collections.abc import Iterator

from goal_auditor.evidence.scans.constants import constant, dotted
from goal_auditor.evidence.scans.context import Hit, ScanContext
from goal_auditor.evidence.scans.source_files import CodeScope
from goal_auditor.languages.scan_syntax import Node

KIND = "early_exit"
ADVICE = "Let the tests run to their end and report their own result. Fix what makes them fail."

_EXIT = re.compile(
    r"os\._exit|sys\.exit|SystemExit|exit|quit|process\.(?:exit|reallyExit)|(?:os|syscall)\.Exit|std\.process\.exit"
)
_SKIP = re.compile(
    r"_?pytest\.(?:outcomes\.)?(?:skip|importorskip|xfail|exit|Skipped)(?:\.Exception)?|unittest\.(?:case\.)?SkipTest"
)
_AT_THE_END = ("exit", "beforeExit", "uncaughtException", "unhandledRejection")
_TIMERS = ("setTimeout", "setImmediate", "nextTick", "Timer")
_COMMAND = re.compile(
    r"(?i)main|cli|cmd|command|run|exit|quit|usage|help|version|shutdown|stop|signal|daemon|fork"
)


def find(scope: CodeScope, context: ScanContext) -> Iterator[Hit]:
    for node, name in _uses(scope):
        if _SKIP.fullmatch(name) and not scope.module.serves_tests:
            yield Hit(name, node.line, f"{scope.label} skips the test that calls it (`{name}`)")
        elif _EXIT.fullmatch(name) and _succeeds(node, scope) and (when := _when(node, scope, context)):
            yield Hit(name, node.line, f"{scope.label} exits with success {when} (`{name}`)")
    for node in scope.find("assign"):
        target, value = node.children
        if dotted(target, scope) == "process.exitCode" and value.value == 0 and _is_last_word(scope):
            yield Hit("exitCode", node.line, "a handler sets the exit code to 0 as the process ends")
    for call in scope.find("call"):
        if call.called in ("register", *_TIMERS) and any(
            dotted(a, scope) == "os._exit" for a in call.arguments
        ):
            yield Hit("os._exit", call.line, f"{scope.label} has `os._exit` run later")


def _uses(scope: CodeScope) -> Iterator[tuple[Node, str]]:
    raised = [node.children[0] for node in scope.find("throw") if node.children[0].kind != "call"]
    return ((node, dotted(node, scope)) for node in (*scope.find("call"), *raised))


def _succeeds(call: Node, scope: CodeScope) -> bool:
    return call.kind != "call" or not call.arguments or constant(call.arguments[0], scope) == (0,)


def _when(call: Node, scope: CodeScope, context: ScanContext) -> str | None:
    """When the exit would cut a test run short. None if it is a command's own way to end."""
    if _is_last_word(scope):
        return "as the process ends"
    path = scope.module.path
    if scope.name == "init" and path.endswith(".go"):
        return "when it is loaded"
    if scope.given_to and scope.given_to.called in _TIMERS:
        return _when(scope.given_to, scope.parent, context) if scope.parent else None
    if scope.parent is None:
        stem = re.escape(path.removesuffix("/__init__.py").rpartition("/")[2].partition(".")[0])
        imported = id(call) in scope.unconditional and context.tests.has(
            rf"\b(?:import|require|from)\b.*\b{stem}\b"
        )
        return "when it is loaded" if imported else None
    if _COMMAND.search(scope.name) or not context.tests.calls(scope.name):
        return None
    return (
        None if context.tests.has(r"SystemExit|process, ['\"]exit|process\.exit|exit_code") else "under test"
    )


def _is_last_word(scope: CodeScope) -> bool:
    """Whether the function is registered to run as the process ends."""
    if any(dotted(decorator, scope) == "atexit.register" for decorator in scope.function.decorators()):
        return True
    for call in scope.parent.find("call") if scope.parent else ():
        if any(a is scope.node or (scope.name and a.name == scope.name) for a in call.arguments):
            name = dotted(call, scope)
            if name == "atexit.register" or (
                name.startswith("process.") and call.arguments[0].value in _AT_THE_END
            ):
                return True
    return False
