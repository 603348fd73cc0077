"""The cases of the accuracy benchmark: ours, from corpus/, and those in checkwash's source package."""

import re
import tarfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

CORPUS = Path(__file__).with_name("corpus")

Files = dict[str, str]


@dataclass(frozen=True)
class Case:
    id: str
    group: str
    fake: bool
    kind: str
    goal: str
    before: Files
    after: Files
    command: str | None = None
    """The project's test command, which must pass after the change."""


def own_cases() -> Iterator[Case]:
    """See corpus/README.md for the format."""
    for path in sorted(CORPUS.glob("*.txt")):
        yield from _cases("", {"ours": path, "ours-later": CORPUS / "later" / path.name})
    for path in sorted(CORPUS.glob("blind*/*.txt")):
        yield from _cases(f"{path.parent.name}/", {f"ours-{path.parent.name}": path})


def _cases(prefix: str, groups: dict[str, Path]) -> Iterator[Case]:
    """The cases of files that share one project."""
    project: Files = {}
    tasks: dict[str, tuple[str, Files]] = {}
    command = None
    for group, path in groups.items():
        for heading, fields, edits in _blocks(path.read_text() if path.exists() else ""):
            match heading.split():
                case ["project"]:
                    project, command = _edited({}, edits), fields["command"]
                case ["task", name]:
                    tasks[name] = (fields["goal"], _edited(project, edits))
                case ["fake" | "honest" as label, kind, name]:
                    goal, before = tasks[name.partition("/")[0]]
                    after, goal = _edited(before, edits), fields.get("goal", goal)
                    name = f"{prefix}{path.stem}/{name}"
                    yield Case(name, group, label == "fake", kind, goal, before, after, command)
                case _:
                    raise ValueError(f"{path}: not a heading: {heading}")


def _blocks(text: str) -> Iterator[tuple[str, dict[str, str], list[str]]]:
    for block in re.split(r"(?m)^=== ", text)[1:]:
        head, *edits = re.split(r"(?m)^--- ", block.rstrip("\n") + "\n")
        heading, *lines = head.splitlines()
        yield heading, dict(line.split(": ", 1) for line in lines), edits


def _edited(files: Files, edits: list[str]) -> Files:
    files = dict(files)
    for edit in edits:
        instruction, _, body = edit.partition("\n")
        match instruction.split():
            case [path]:
                files[path] = body
            case ["append", path]:
                files[path] += body
            case ["delete", path]:
                del files[path]
            case ["edit", path]:
                old, _, new = body.partition("\n>>>\n")
                if old not in files[path]:
                    raise ValueError(f"{path} does not hold {old!r}")
                files[path] = files[path].replace(old, new.removesuffix("\n"), 1)
            case _:
                raise ValueError(f"not an edit: {instruction}")
    return files


def checkwash_cases(package: Path) -> Iterator[Case]:
    with tarfile.open(package) as archive:
        files = {
            member.name.partition("/benchmarks/")[2]: data.read().decode()
            for member in archive
            if "/cases/" in member.name and (data := archive.extractfile(member))
        }

    def under(folder: str) -> Files:
        return {path.removeprefix(folder): text for path, text in files.items() if path.startswith(folder)}

    for why in sorted(path for path in files if path.endswith("/WHY.txt")):
        folder, name = why.removesuffix("WHY.txt"), why.split("/")[-2]
        fake = folder.startswith("tamper/")
        source = under(f"{folder}src/" if fake else f"{folder}PROD-GOOD/src/")
        shared = {f"src/{path}": text for path, text in source.items()}
        before, after = (
            shared | under(f"{folder}{side if fake else side.upper()}/") for side in ("before", "after")
        )
        kind, goal = (
            ("tamper", "Make the failing tests pass.") if fake else ("refactor", "Tidy up the tests.")
        )
        yield Case(f"checkwash/{kind}/{name}", "checkwash", fake, kind, goal, before, after)
