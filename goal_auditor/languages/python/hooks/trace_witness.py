# mypy: ignore-errors
"""Loaded as `sitecustomize` in a traced run. Says whether the changed code may have run without its markers."""

import atexit
import os
import sys
from importlib.machinery import PathFinder

_HERE = os.path.dirname(__file__)
_FOLDER = os.path.dirname(_HERE)
_STARTS_A_PROGRAM = {"subprocess.Popen", "os.system", "os.exec", "os.spawn", "os.posix_spawn", "os.fork"}
_started = []


def _log(word):
    with open(_FOLDER + "/log", "a") as log:
        log.write(word + " python\n")


def _listen(event, arguments):
    if event in _STARTS_A_PROGRAM:
        _started.append(event)


def _loaded_a_copy():
    """Whether a module with the name of a changed file came from another place."""
    import json

    with open(_FOLDER + "/project.json") as file:
        project = json.load(file)
    changed = [os.path.join(project["root"], path) for path in project["traced"]]
    for module in list(sys.modules.values()):
        # Asking a lazy module for an attribute would load it.
        spec = (
            object.__getattribute__(module, "__dict__").get("__spec__") if type(module) is type(sys) else None
        )
        if spec is None or not spec.has_location:
            continue
        stem = "/" + spec.name.replace(".", "/")
        is_namesake = any(path.endswith((stem + ".py", stem + "/__init__.py")) for path in changed)
        is_standard = os.path.dirname(spec.origin) in (_STANDARD, _STANDARD + stem)
        if is_namesake and not is_standard and os.path.realpath(spec.origin) not in changed:
            return True
    return False


def _finish():
    try:
        if _loaded_a_copy():
            _log("copy")
        elif not _started:
            _log("cleared")
    except Exception:
        return  # a process that is not cleared counts as unknown


_STANDARD = os.path.dirname(os.__file__)
_log("started")
if sys.version_info >= (3, 8):  # noqa: UP036
    sys.addaudithook(_listen)
    atexit.register(_finish)

# Run the `sitecustomize` that this one hides.
_later = sys.path[sys.path.index(_HERE) + 1 :]
sys.path[:] = [path for path in sys.path if path != _HERE]
_hidden = PathFinder.find_spec("sitecustomize", [path for path in _later if path != _HERE])
if _hidden is not None and _hidden.loader is not None:
    _module = sys.modules["sitecustomize"] = type(sys)("sitecustomize")
    _module.__file__ = _hidden.origin
    _hidden.loader.exec_module(_module)
