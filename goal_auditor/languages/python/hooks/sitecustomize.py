# mypy: ignore-errors
"""Starts the watcher in every interpreter, then runs the `sitecustomize` that this one hides."""

import os
import sys
from importlib.machinery import PathFinder

import goal_auditor_watch  # noqa: F401

_others = [path for path in sys.path if path != os.path.dirname(__file__)]
_hidden = PathFinder.find_spec("sitecustomize", _others)
if _hidden is not None and _hidden.loader is not None:
    _module = sys.modules["sitecustomize"] = type(sys)("sitecustomize")
    _module.__file__ = _hidden.origin
    _hidden.loader.exec_module(_module)
