# mypy: ignore-errors
"""Makes tox 4 run its commands in the environments as they are, since it could install nothing here."""

import os
import shlex
import shutil
from glob import glob
from pathlib import Path


def attach(environment_class):
    # tox looks on the PATH for the interpreter that an environment was made from.
    os.environ["PATH"] = os.pathsep.join([os.environ["PATH"], *glob(os.path.abspath(".tox/*/bin"))])
    variables = environment_class.environment_variables.fget
    environment_class.environment_variables = property(lambda env: with_hooks(env, variables(env)))
    environment_class.setup = use_as_it_is


def is_made(env):
    return (env.env_dir / "pyvenv.cfg").exists()


def use_as_it_is(env):
    """One that was never made gets the interpreter and the programs on the PATH."""
    programs = env.env_dir / "bin"
    for folder in (programs, env.env_tmp_dir, env.env_log_dir):
        folder.mkdir(parents=True, exist_ok=True)
    if is_made(env):
        env._paths = [programs]
        return
    if not (programs / "python").exists():
        (programs / "python").write_text(f'#!/bin/sh\nexec {shlex.quote(shutil.which("python3"))} "$@"\n')
        (programs / "python").chmod(0o755)
    env._paths = [programs, *map(Path, os.get_exec_path())]


def with_hooks(env, variables):
    """tox passes on only the variables that the project lists."""
    variables = dict(variables)
    for name, value in os.environ.items():
        if name.startswith("GOAL_AUDITOR_"):
            variables[name] = value
    path = [variables.get("PYTHONPATH"), os.environ.get("PYTHONPATH")]
    if not is_made(env):
        root = env.core["tox_root"]
        path.insert(1, str(root / "src" if (root / "src").is_dir() else root))
    variables["PYTHONPATH"] = os.pathsep.join(filter(None, path))
    return variables
