"""A contract as a YAML file that a person can read and edit.

The file is read as a tree of nodes, not as Python values. So every error has its line, and every value is
the text that was typed: `command: true` is the shell's `true`.

A file inside the project could be the agent's work. It is read from the baseline, and never from the disk.
"""

import os
import re
import stat
from collections.abc import Callable, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any, get_args

import yaml

from goal_auditor.core.contract import Contract, ContractCheck, HiddenFile
from goal_auditor.core.errors import UsageError
from goal_auditor.core.proofs import holds, requirement_of
from goal_auditor.core.report import Expect, Report
from goal_auditor.core.text import decode, one_line, printable
from goal_auditor.core.tree import Content, Mode, Tree
from goal_auditor.system.paths import is_inside, place_inside

MAX_FILE_BYTES = 1024 * 1024
MAX_COMMAND_CHARS = 30_000
MAX_HIDDEN_BYTES = 32 * 1024 * 1024
MAX_HIDDEN_FILES = 2000

_KEYS = ("goal", "files", "checks")
_CHECK_KEYS = ("requirement", "command", "expect", "fails_with", "quote")
_NOT_LAID = (".git", "__pycache__", ".pytest_cache", ".DS_Store")


class _Mistake(Exception):
    def __init__(self, node: yaml.Node, problem: str) -> None:
        super().__init__(f"line {node.start_mark.line + 1}: {problem}")


def read_contract(path: Path, root: Path, baseline: Tree | None, warn: Callable[[str], None]) -> Contract:
    """Raises `UsageError`, with the line at fault, for a file that cannot be used."""
    path = Path(os.path.abspath(path.expanduser()))
    source = _Source(root, baseline, warn)
    data = source.file(path)
    if len(data) > MAX_FILE_BYTES:
        raise UsageError(f"{path} is over the limit of 1 MiB for a contract. Move test code into `files`.")
    try:
        top = yaml.compose(decode(data), Loader=yaml.SafeLoader)
        if top is None:
            raise UsageError(
                f"{path} is empty. A contract has `checks`, each with a `requirement` and a `command`."
            )
        return _contract(top, path, source)
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise UsageError(f"{path}, line {line}: this is not UTF-8 text. Save the file as UTF-8.") from error
    except yaml.YAMLError as error:
        raise UsageError(f"{path}, {_syntax_error(error, decode(data))}") from error
    except RecursionError as error:
        raise UsageError(f"{path} is nested too deeply to be a contract. Is it the right file?") from error
    except _Mistake as mistake:
        raise UsageError(f"{path}, {mistake}") from None


def _syntax_error(error: yaml.YAMLError, text: str) -> str:
    if isinstance(error, yaml.MarkedYAMLError) and error.problem_mark:
        line, problem = error.problem_mark.line + 1, error.problem
        if error.context_mark and "quoted scalar" in str(error.context):
            line, problem = error.context_mark.line + 1, "a quotation mark is never closed"
        if space := re.search("^ *\xa0|[:-]\xa0", text, re.MULTILINE):
            line, problem = text.count("\n", 0, space.end()) + 1, "a no-break space where a plain one belongs"
    else:
        line, problem = text.count("\n", 0, getattr(error, "position", 0)) + 1, "a control character"
    return (
        f"line {line}: this is not valid YAML ({problem}). Indent with spaces, and write a command, or any "
        "text with a colon or quotes, on the lines under `|`."
    )


def _contract(top: yaml.Node, path: Path, source: "_Source") -> Contract:
    fields = _fields(top, _KEYS, "A contract")
    listed = fields.get("checks", top)
    checks = []
    if isinstance(listed, yaml.SequenceNode):
        checks = [_check(item) for item in listed.value if not _is_blank(item)]
    if not checks:
        raise _Mistake(listed, "`checks` must list one check at least, each starting `- requirement:`.")
    hidden: Sequence[HiddenFile] = ()
    if "files" in fields:
        try:
            name = _text(fields["files"], "files").strip().replace("\\", "/")
            hidden = source.folder(Path(os.path.abspath(path.parent / os.path.expanduser(name))))
        except UsageError as error:
            raise _Mistake(fields["files"], str(error)) from None
    goal = ""
    if "goal" in fields:
        goal = _text(fields["goal"], "goal").strip()
    return Contract(
        goal=goal, origin="user", checks=tuple(checks), files=tuple(hidden), sources=tuple(source.outside)
    )


def _check(node: yaml.Node) -> ContractCheck:
    fields = _fields(node, _CHECK_KEYS, "A check")
    for key in ("requirement", "command"):
        if key not in fields:
            raise _Mistake(node, f"this check has no `{key}`. Each needs a `requirement` and a `command`.")
    values: dict[str, Any] = {key: _text(value, key) for key, value in fields.items()}
    values["requirement"] = one_line(values["requirement"], 500)
    values["expect"] = values.get("expect", "changed").strip().lower()
    if values["expect"] not in get_args(Expect):
        raise _Mistake(
            fields["expect"], f"`expect` is {one_line(values['expect'], 40)}. Use changed, kept or text."
        )
    _require_command_as_typed(fields["command"])
    return ContractCheck(**values)


def _fields(node: yaml.Node, keys: Sequence[str], what: str) -> dict[str, yaml.Node]:
    """A key that is misspelt or repeated is an error, since ignoring it could drop a check."""
    if not isinstance(node, yaml.MappingNode):
        raise _Mistake(node, f"{what} is made of `key: value` lines, with the keys {', '.join(keys)}.")
    fields, seen = {}, set()
    for key_node, value in node.value:
        typed = _text(key_node, "a key")
        key = typed.strip().lower().replace("-", "_").replace("failswith", "fails_with")
        if key not in keys:
            nearest = get_close_matches(key, keys, n=1, cutoff=0)[0]
            raise _Mistake(
                key_node, f"{what} has no key `{one_line(typed, 40)}`. The nearest is `{nearest}`."
            )
        if key in seen:
            raise _Mistake(key_node, f"`{key}` is there twice. Remove one, or start a new check with `- `.")
        seen.add(key)
        if not _is_blank(value):
            fields[key] = value
    return fields


def _is_blank(node: yaml.Node) -> bool:
    return isinstance(node, yaml.ScalarNode) and node.tag.startswith("tag:") and not node.value.strip()


def _text(node: yaml.Node, name: str) -> str:
    if not isinstance(node, yaml.ScalarNode):
        raise _Mistake(node, f"{name} must be text. Write it on the lines under `|`.")
    return str(node.value)


def _require_command_as_typed(node: yaml.Node) -> None:
    """YAML silently alters some shell, and what is left may pass where what was typed would fail."""
    assert isinstance(node, yaml.ScalarNode)
    text, start, end = str(node.start_mark.buffer), node.start_mark, node.end_mark
    rest_of_line = text[end.pointer :].partition("\n")[0]
    open_quote = node.value.count("'") % 2 or node.value.count('"') % 2
    if text[start.pointer] == "!":
        problem = "starts with `!`, which YAML would drop"
    elif node.style is None and "#" in rest_of_line and open_quote:
        problem = "has a ` #`, which YAML would take for a comment"
    elif (
        node.style in (None, ">")
        and len(text[start.pointer : end.pointer].lstrip(">-+").strip().splitlines()) > 1
    ):
        problem = "has several lines, which YAML would join into one line"
    elif "\0" in node.value or len(node.value) > MAX_COMMAND_CHARS:
        raise _Mistake(
            node, f"command has a NUL, or over {MAX_COMMAND_CHARS} characters. Move code into `files`."
        )
    else:
        return
    raise _Mistake(node, f"command {problem}. Write it on the lines under `|`.")


class _Source:
    """Reads from the disk, except for what lies in the project, which it reads from the baseline."""

    def __init__(self, root: Path, baseline: Tree | None, warn: Callable[[str], None]) -> None:
        self._root = root
        self._baseline = baseline or Tree.of({})
        self._warn = warn
        self.outside: list[str] = []

    def file(self, path: Path) -> bytes:
        inner = self._place_in_project(path)
        if inner is None:
            return _from_disk(path, MAX_FILE_BYTES).data
        if inner not in self._baseline or self._baseline.entries[inner].mode == "symlink":
            raise self._not_in_baseline(path)
        return self._baseline.content(inner).data

    def folder(self, folder: Path) -> list[HiddenFile]:
        inner = self._place_in_project(folder)
        hidden: list[HiddenFile] = []
        size = 0
        for name in self._names(folder, inner):
            if inner is None:
                content = _from_disk(folder / name, MAX_HIDDEN_BYTES)
            else:
                content = self._baseline.content(os.path.normpath(f"{inner}/{name}"))
            size += len(content.data)
            hidden.append(HiddenFile(path=name, data=content.data, mode=content.mode))
            if size > MAX_HIDDEN_BYTES or len(hidden) > MAX_HIDDEN_FILES:
                raise UsageError(
                    f"{folder} is over the limit of {MAX_HIDDEN_FILES} files or 32 MiB. Keep only the hidden "
                    "tests in it."
                )
        if hidden:
            return hidden
        if inner is not None:
            raise self._not_in_baseline(folder)
        raise UsageError(f"{folder} is not a folder with files in it. `files` is relative to the contract.")

    def _names(self, folder: Path, inner: str | None) -> list[str]:
        names = []
        if inner is not None:
            for path in map(Path, self._baseline.entries):
                if path.is_relative_to(inner):
                    names.append(path.relative_to(inner).as_posix())
            return sorted(names)
        if is_inside(self._root, folder):
            raise UsageError(
                f"{folder} holds the project itself. Give the hidden files a folder of their own."
            )
        for directory, folders, found in os.walk(folder):
            folders[:] = set(folders).difference(_NOT_LAID)
            for name in (*found, *folders):
                path = Path(directory, name)
                if path.is_symlink():
                    raise UsageError(f"{path} is a link. Put the file itself there.")
                if name in found and name not in _NOT_LAID:
                    names.append(path.relative_to(folder).as_posix())
        return sorted(names)

    def _place_in_project(self, path: Path) -> str | None:
        inner = place_inside(path, self._root)
        if inner is None:
            self.outside.append(str(path))
        else:
            self._warn(
                f"{path} lies in the project, so the agent can read it. It counts as it stands in the baseline."
            )
        return inner

    def _not_in_baseline(self, path: Path) -> UsageError:
        return UsageError(
            f"{path} lies in the project but is not in the baseline, so it could be the agent's own work. "
            "Move it out of the project, or commit it before the work starts."
        )


def _from_disk(path: Path, limit: int) -> Content:
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise UsageError(f"{path} is not a file. Give --contract a YAML file, `auto` or `off`.")
        mode: Mode = "executable" if status.st_mode & stat.S_IXUSR else "file"
        with path.open("rb") as file:
            return Content(file.read(limit + 1), mode)
    except OSError as error:
        raise UsageError(
            f"Cannot read the contract's file {path}: {error.strerror}. --contract takes a file, `auto` or `off`."
        ) from error


class _Dumper(yaml.SafeDumper):
    """Writes a text of several lines as a block, and indents lists as people do."""

    def represent_str(self, text: str) -> yaml.ScalarNode:
        style = "|" if "\n" in text else None
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, indentless=False)


_Dumper.add_representer(str, _Dumper.represent_str)


def contract_text(contract: Contract) -> str:
    """The file for a contract, with its writer's remarks as a comment at the top."""
    checks = []
    for check in contract.checks:
        fields = {
            "requirement": check.requirement,
            "quote": check.quote,
            "command": check.command.rstrip("\n") + "\n",
            "expect": check.expect,
            "fails_with": check.fails_with,
        }
        checks.append({key: value for key, value in fields.items() if value})
    comment = ""
    for line in printable(contract.remarks).splitlines():
        comment += f"# {line}".rstrip() + "\n"
    document = {"goal": contract.goal, "checks": checks}
    return comment + yaml.dump(document, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=100_000)


def contract_from_report(report: Report) -> Contract:
    """What an audit showed to hold, and the counterexamples that stand, as checks that need no model."""
    checks: dict[str, ContractCheck] = {}
    waived = {finding.proof for finding in report.findings if finding.waiver}
    for index, proof in enumerate(report.proofs):
        if proof.from_contract:
            wanted = holds(proof) or not (proof.replaced or index in waived)
        else:
            wanted = proof.status == "valid" or proof.is_counterexample
        if wanted and proof.command not in checks:
            checks[proof.command] = ContractCheck(
                requirement=requirement_of(proof, report),
                command=proof.command,
                expect=proof.expect,
                fails_with=proof.fails_with,
            )
    if not checks:
        raise UsageError(
            f"Audit {report.id} has no valid proof and no contract, so there is nothing to export. Audit with "
            "a model, or write a contract with: goal-auditor contract GOAL --out FILE"
        )
    remarks = f"The checks and proofs of audit {report.id}."
    if report.contract_files:
        remarks += (
            f"\nAdd `files:` with the folder that holds {one_line(', '.join(report.contract_files), 300)}."
        )
    return Contract(goal=report.goal, origin="user", checks=tuple(checks.values()), remarks=remarks)
