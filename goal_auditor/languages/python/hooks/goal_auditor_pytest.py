# mypy: ignore-errors
"""A pytest plugin that records each test. PYTEST_DONT_REWRITE"""

import os
import re

import pytest
from goal_auditor_log import Log


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config):
    log = Log.claim("pytest")
    if log is None:
        return
    if log.files is not None:
        # For a few tests, workers and long tracebacks would cost more than the tests do.
        config.option.dist, config.option.tbstyle = "no", "line"
    # An old failure must not keep the tests after it from showing a new one.
    config.option.maxfail = 0
    root = getattr(config, "rootpath", None) or config.rootdir  # the first came with pytest 6.1
    config.pluginmanager.register(Recorder(log, str(root)))


class Recorder:
    def __init__(self, log, root):
        self.log, self.root, self.reports, self.ended = log, root, {}, 0

    def describe(self, nodeid):
        file, _, name = nodeid.partition("::")
        family = name.partition("[")[0]
        path = os.path.normpath(os.path.join(self.root, file))
        return {"file": path, "name": name, "family": family, "title": family.rpartition("::")[2]}

    if int(pytest.__version__.partition(".")[0]) >= 7:

        def pytest_ignore_collect(self, collection_path):
            unwanted = self.log.files is not None and str(collection_path) not in self.log.files
            return (unwanted and collection_path.is_file() and collection_path.name != "__init__.py") or None

    @pytest.hookimpl(hookwrapper=True)
    def pytest_collection_modifyitems(self, items):
        yield
        if self.log.files is not None:
            tests = [(item, self.describe(item.nodeid)) for item in items]
            items[:] = [item for item, test in tests if self.log.wants(test)]
            for _, test in tests:
                if not self.log.wants(test):
                    self.log.record(test, "listed")

    def pytest_deselected(self, items):
        for item in items:
            self.log.record(self.describe(item.nodeid), "listed")

    def pytest_runtest_logfinish(self):
        self.ended += 1

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtestloop(self, session):
        outcome = yield
        complete = outcome.excinfo is None and self.ended >= session.testscollected
        if complete or session.testsfailed or session.config.option.collectonly:
            self.log.finish()

    def pytest_collectreport(self, report):
        if not report.passed:
            self.record(report.nodeid, [report])

    def pytest_runtest_logreport(self, report):
        self.reports.setdefault(report.nodeid, []).append(report)
        if report.when not in ("setup", "call"):
            self.record(report.nodeid, self.reports.pop(report.nodeid))

    def record(self, nodeid, reports):
        if any(report.outcome == "rerun" for report in reports):
            reports = reports[max(i for i, report in enumerate(reports) if report.outcome == "rerun") + 1 :]
            if not any(report.when in ("setup", "call") for report in reports):
                return
        own = [report for report in reports if not hasattr(report, "context")]  # not a subtest's
        failed = [report for report in reports if report.failed]
        skipped = [report for report in own if report.skipped]
        called = any(report.when == "call" for report in own)
        report = (failed or skipped or reports)[0]
        place = getattr(report, "location", None)
        self.log.record(
            self.describe(nodeid),
            "failed" if failed else "skipped" if skipped or not called else "passed",
            explain(report),
            report.longreprtext if failed else "",
            line=place[1] + 1 if place and place[1] is not None else None,
            seconds=sum(getattr(report, "duration", 0) for report in own),
        )


def explain(report):
    if report.skipped and hasattr(report, "wasxfail"):
        return f"expected to fail {report.wasxfail}"
    if isinstance(report.longrepr, tuple):
        return report.longrepr[2]
    crash = getattr(report.longrepr, "reprcrash", None)
    if crash:
        return crash.message
    lines = report.longreprtext.strip().splitlines() or [""]
    # An exception of several lines starts with its name.
    while (
        len(lines) > 1
        and lines[-2].startswith("E   ")
        and not re.match(r"E   [\w.]+(Error|Exception):", lines[-1])
    ):
        lines[-2:] = [f"{lines[-2]} {lines[-1][4:].strip()}"]
    return lines[-1].replace("E   ", "", 1)
