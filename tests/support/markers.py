"""Marks each test with what it needs, so that `make check` can choose and a new test sorts itself.

A helper declares a need once, with an ordinary mark such as `@pytest.mark.agent`. A test inherits the
marks of every helper that it or one of its fixtures names, directly or through other helpers. The names
are read from the compiled code, so nothing has to run first. The parameter `backend` counts too.
"""

import functools
import inspect
import shutil

import pytest

# Described in pyproject.toml.
NEEDS = {"agent", "docker", "root", "tools", "slow"}


@pytest.mark.tools
def installed_program(name):
    """The path of a program that `make test` installs."""
    path = shutil.which(name)
    assert path, f"{name} is not on PATH: run .ci/tools.sh and add .tools/bin"
    return path


def needs_of(test):
    """The names of the marks that a collected test should have."""
    parameters = {}
    if hasattr(test, "callspec"):
        parameters = test.callspec.params
    used = [test.function, *parameters.values()]
    for definitions in test._fixtureinfo.name2fixturedefs.values():
        used.append(definitions[-1].func)

    needs = set()
    for helper in filter(_is_helper, used):
        needs |= _inherited_marks(helper)
    if parameters.get("backend") == "docker":
        needs.add("docker")
    return needs


def _is_helper(value):
    if not (inspect.isfunction(value) or inspect.isclass(value)):
        return False
    return value.__module__.startswith("tests.")


@functools.cache
def _inherited_marks(start):
    marks, seen, waiting = set(), {start}, [start]
    while waiting:
        helper = waiting.pop()
        for mark in getattr(helper, "pytestmark", []):
            marks.add(mark.name)
        for other in _helpers_named_by(helper):
            if other not in seen:
                seen.add(other)
                waiting.append(other)
    return marks & NEEDS


@functools.cache
def _helpers_named_by(helper):
    if inspect.isclass(helper):
        return list(filter(_is_helper, [*helper.__bases__, *vars(helper).values()]))
    function = inspect.unwrap(helper)
    names = _names_in(function.__code__)
    values = []
    for name in names:
        value = function.__globals__.get(name)
        values.append(value)
        # In `cli.start(...)`, the helper is an attribute of a module.
        if inspect.ismodule(value) and value.__name__.startswith("tests."):
            values.extend(getattr(value, attribute, None) for attribute in names)
    return list(filter(_is_helper, values))


def _names_in(code):
    names = set(code.co_names)
    for inner in filter(inspect.iscode, code.co_consts):
        names |= _names_in(inner)
    return names
