# mypy: ignore-errors
"""Attaches a recorder to pytest or unittest when, and only if, the program imports it.

The modules in this folder run on the project's interpreter, which may be as old as Python 3.7.
"""

import os
import sys
from importlib.machinery import PathFinder, SourceFileLoader

RECORDERS = ("goal_auditor_log", "goal_auditor_pytest", "goal_auditor_unittest", "goal_auditor_tox")


class UncountedLoader(SourceFileLoader):
    """coverage.py counts every file that runs, unless its code is named like `<string>`."""

    def get_code(self, name):
        return compile(self.get_data(self.path), f"<{name}>", "exec")


def attach_to_pytest(module):
    module.default_plugins += ("goal_auditor_pytest",)


def attach_to_unittest(module):
    import goal_auditor_unittest

    goal_auditor_unittest.attach(module.runner.TextTestRunner)
    goal_auditor_unittest.announce(module.TestProgram)


def attach_to_tox(module):
    import goal_auditor_tox

    goal_auditor_tox.attach(module.RunToxEnv)


class Watcher:
    def __init__(self):
        self.waiting = {"_pytest.config": attach_to_pytest, "unittest.main": attach_to_unittest}
        self.waiting["tox.tox_env.runner"] = attach_to_tox

    def find_spec(self, name, path=None, target=None):
        if name in RECORDERS:
            spec = PathFinder.find_spec(name, [os.path.dirname(__file__)])
            spec.loader = UncountedLoader(name, spec.origin)
            return spec
        attach = self.waiting.pop(name, None)
        spec = attach and PathFinder.find_spec(name, path)
        if not spec:
            return None
        execute = spec.loader.exec_module

        def execute_then_attach(module):
            execute(module)
            attach(module)

        spec.loader.exec_module = execute_then_attach
        return spec


def start():
    """This module runs a second time, so that the watcher's own code is not counted either."""
    if start.__code__.co_filename.startswith("<"):
        sys.meta_path.insert(0, Watcher())
    else:
        exec(UncountedLoader(__name__, __file__).get_code(__name__), globals())


if "GOAL_AUDITOR_LOGS" in os.environ:
    start()
