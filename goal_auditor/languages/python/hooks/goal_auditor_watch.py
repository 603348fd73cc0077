# mypy: ignore-errors
"""Attaches a recorder to pytest or unittest when, and only if, the program imports it.

The modules in this folder run on the project's interpreter, which may be as old as Python 3.7.
"""

import os
import sys
from importlib.machinery import PathFinder


def attach_to_pytest(module):
    import goal_auditor_log  # noqa: F401 (found now, in case the program changes sys.path)

    module.default_plugins += ("goal_auditor_pytest",)


def attach_to_unittest(module):
    import goal_auditor_unittest

    goal_auditor_unittest.attach(module.runner.TextTestRunner)
    goal_auditor_unittest.announce(module.TestProgram)


class Watcher:
    def __init__(self):
        self.waiting = {"_pytest.config": attach_to_pytest, "unittest.main": attach_to_unittest}

    def find_spec(self, name, path=None, target=None):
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


if "GOAL_AUDITOR_LOGS" in os.environ:
    sys.meta_path.insert(0, Watcher())
