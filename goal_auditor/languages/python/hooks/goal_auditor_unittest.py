# mypy: ignore-errors
"""Records each test that unittest's runner runs."""

import os
import re
import sys
import traceback
from time import monotonic

from goal_auditor_log import Log

OUTCOMES = {
    "addSuccess": "passed",
    "addFailure": "failed",
    "addError": "failed",
    "addUnexpectedSuccess": "failed",
    "addSubTest": "failed",
    "addSkip": "skipped",
    "addExpectedFailure": "skipped",
}


def attach(runner_class):
    """A subclass, such as the one that writes XML, may replace `run` and make its result in its own way."""

    def init_subclass(subclass, **options):
        super(runner_class, subclass).__init_subclass__(**options)
        if "run" in vars(subclass):
            record_runs(subclass)

    runner_class.__init_subclass__ = classmethod(init_subclass)
    record_runs(runner_class)


def record_runs(runner_class):
    run = runner_class.run

    def recorded_run(runner, suite, *args, **options):
        folder = os.environ.get("GOAL_AUDITOR_LOGS")
        log = Log.claim("unittest")
        if log is None:
            return run(runner, suite, *args, **options)
        make_result, recorder = runner._makeResult, Recorder(log)
        runner._makeResult = lambda: recorder.watch(make_result())
        if hasattr(suite, "_tests"):
            run_suite = suite.run
            suite.run = lambda result, *more, **named: run_suite(recorder.watch(result), *more, **named)
        try:
            result = run(runner, narrowed(suite, log), *args, **options)
            watched = recorder.result or result
            if not (getattr(watched, "shouldStop", False) and watched.wasSuccessful()):
                log.finish()
            return result
        finally:
            runner._makeResult = make_result
            if hasattr(suite, "_tests"):
                vars(suite).pop("run", None)
            os.environ["GOAL_AUDITOR_LOGS"] = folder

    runner_class.run = recorded_run


def announce(program_class):
    """Open the log before the tests are imported, since importing them may end the process."""
    parse = program_class.parseArgs

    def announced_parse(program, argv):
        if "GOAL_AUDITOR_LOGS" in os.environ and program.testRunner is None:
            os.close(Log("unittest", os.environ["GOAL_AUDITOR_LOGS"]).fd)
        return parse(program, argv)

    program_class.parseArgs = announced_parse


def narrowed(suite, log):
    if log.files is not None and hasattr(suite, "_tests"):
        kept = []
        for test in suite._tests:
            if hasattr(test, "_tests") or log.wants(describe(test)):
                kept.append(narrowed(test, log))
            else:
                log.record(describe(test), "listed")
        suite._tests = kept
    return suite


def describe(test):
    kind = type(test)
    if kind.__module__ == "unittest.loader":  # stands for a module that failed or skipped on import
        name = test._testMethodName
        frames = re.findall(r'File "(.+)", line', str(getattr(test, "_exception", "")))
        own = [file for file in frames if file.endswith(os.sep + name.replace(".", os.sep) + ".py")]
        return {"file": own[0], "name": "", "title": ""} if own else whole_module(name)
    if kind.__name__ == "_ErrorHolder":  # "setUpClass (package.module.Class)"
        return whole_module(test.id().partition("(")[2].rstrip(")"))
    if kind.__module__ == "doctest":
        return {"file": os.path.abspath(test._dt_test.filename or ""), "name": test.id(), "title": test.id()}
    title = getattr(test, "_testMethodName", None) or str(test)
    return dict(whole_module(kind.__module__), name=f"{kind.__name__}::{title}", title=title)


def whole_module(name):
    loaded = sys.modules.get(name) or (
        name.rpartition(".")[2][:1].isupper() and sys.modules.get(name.rpartition(".")[0])
    )
    paths = [os.path.join(folder, *name.split(".")) + ".py" for folder in sys.path]
    file = getattr(loaded, "__file__", None) or next(filter(os.path.isfile, paths), name)
    return {"file": os.path.abspath(file), "name": "", "title": ""}


class Recorder:
    def __init__(self, log):
        self.log, self.running, self.started, self.seen = log, None, 0.0, []
        self.result = None

    def watch(self, result):
        if result is self.result:
            return result
        self.result = result
        for name in ("startTest", "stopTest", *OUTCOMES):
            setattr(result, name, self.spy(name, getattr(result, name)))
        return result

    def spy(self, name, method):
        def spied(test, *args):
            self.note(name, test, args[-1] if args else None)
            return method(test, *args)

        return spied

    def note(self, event, test, detail):
        if event == "startTest":
            self.running, self.started, self.seen = (test, describe(test)), monotonic(), []
        elif event == "stopTest" and self.running:
            worst = min(self.seen or [("passed",)], key=lambda seen: seen[0] != "failed")
            self.log.record(self.running[1], *worst, seconds=monotonic() - self.started)
            self.running = None
        elif event in OUTCOMES and not (event == "addSubTest" and detail is None):
            seen = (OUTCOMES[event], *explain(detail))
            if self.running is None:
                self.log.record(describe(test), *seen)
            elif test is self.running[0] or event != "addSkip":
                self.seen.append(seen)


def explain(detail):
    if not isinstance(detail, tuple):
        return str(detail or ""), ""
    summary = "".join(traceback.format_exception_only(*detail[:2])).strip()
    if "Failed to import test module" in summary:
        # The exception follows the last frame, and may have several lines.
        summary = re.split(r'(?m)^  File ".*\n(?: .*\n)*', summary)[-1]
    return summary, "".join(traceback.format_exception(*detail))
