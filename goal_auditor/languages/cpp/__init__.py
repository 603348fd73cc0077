"""C and C++: a CMake project's tests, built afresh and run with CTest."""

import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from goal_auditor.core.tree import Change, Content, Edits, Tree
from goal_auditor.languages.check import Check
from goal_auditor.languages.cpp.cmake import COMPILED, is_cmake_file, with_old_tests, without_comments
from goal_auditor.languages.cpp.runner import CTEST
from goal_auditor.languages.cpp.syntax import CPP
from goal_auditor.languages.cpp.toolchain import BUILD_FOLDER, CppToolchain
from goal_auditor.languages.make import Make
from goal_auditor.languages.manifests import folders_with, outermost
from goal_auditor.languages.paths import within
from goal_auditor.languages.protocol import ErrorFormat, Language

_ENABLES_TESTS = re.compile(r"\benable_testing\s*\(|\binclude\s*\(\s*CTest\s*\)", re.IGNORECASE)
_TEST_OPTION = re.compile(
    r"\boption\s*\(\s*((?:\w+_)?(?:BUILD|ENABLE|WITH)_?(?:UNIT_?)?TEST(?:S|ING)?"
    r"|(?!(?:NO|SKIP|DISABLE)_)[A-Z0-9]+_(?:UNIT_?)?TESTS?)\s",
    re.IGNORECASE,
)
_FETCHED = re.compile(r"\bFetchContent_Declare\s*\(\s*([\w-]+)", re.IGNORECASE)


class Cpp(Language):
    title = "C and C++"
    programs = (
        "ctest",
        "cmake",
        "meson",
        "ninja",
        "bazel",
        "make",
        "cc",
        "c++",
        "gcc",
        "g++",
        "clang",
        "clang++",
    )
    suffixes = COMPILED
    manifests = ("CMakeLists.txt", "meson.build", "configure.ac")
    test_commands = r"ctest"
    test_files = r"(?:.*[_.-](?:unit)?tests?|tests?|test_.*)\.(?:c|cc|cpp|cxx)"
    # The names that are left out are those of CMake's own output.
    harness_files = r"cmakelists\.txt|(?!cmake_|ctesttest|cpack).+\.cmake"
    test_mark = r"\bmain\s*\(|TEST\w*\s*\(|\bSCENARIO\s*\("
    mixes_with_others = True
    runners = (CTEST,)
    syntax = CPP
    toolchain = CppToolchain()
    cannot_run = (
        r"^  Could NOT find |^  Could not find a package configuration file|No CMAKE_\w+_COMPILER could be found"
        r"|^  CMake [\d.]+ or higher is required|Could not resolve host|Couldn't resolve host name"
        r"|^  (?:A required package was|The following required packages were) not found"
    )
    did_nothing = r"(?m)^No tests were found!!!"
    absences = (
        (r"^  Could NOT find (\S+)", r"The library \1 is not installed"),
        (r"package configuration file provided by\s+\"(\S+)\"", r"The library \1 is not installed"),
        (r"\w+ step for (\S+) failed", r"\1 is not downloaded: configure once in a folder such as `build`"),
    )
    error_formats = (ErrorFormat(r"(?P<message>CMake Error) at (?P<file>[^:]+):(?P<line>\d+)(?: \(\w+\))?:"),)

    def detect(self, tree: Tree, root: Path) -> Iterator[Check]:
        for folder in outermost(folders_with(tree, "CMakeLists.txt")):
            paths = [path for path in tree.entries if is_cmake_file(path) and within(path, folder)]
            code = "\n".join(without_comments(tree.text(path) or "") for path in paths)
            if not _ENABLES_TESTS.search(code):
                continue
            options = [f"-D{name}=ON" for name in sorted(set(_TEST_OPTION.findall(code)))]
            options += _downloads(code, root / folder)
            # One command, so that a run with edited files compiles them.
            command = (
                f"{shlex.join(['cmake', '-S', '.', '-B', BUILD_FOLDER, *options])}"
                f" && cmake --build {BUILD_FOLDER} --parallel 4"
                f" && cd {BUILD_FOLDER} && ctest --output-on-failure"
            )
            fallback = None
            for check in Make().detect(tree, root):
                if check.kind == "test" and folder == ".":
                    fallback = check.command
            yield Check("test", CTEST.name, command, folder, fallback=fallback)

    def files_to_refresh(self, check: Check, tree: Tree) -> list[str]:
        """A command of the user's may build in a folder that holds ignored objects."""
        if BUILD_FOLDER in check.command or not re.search(r"\b(?:cmake|ninja)\b", check.command):
            return []
        return [path for path in tree.entries if path.endswith(COMPILED)]

    def harness_for_replay(self, change: Change, path: str) -> Edits | None:
        if not is_cmake_file(path):
            return None
        text = with_old_tests(change, path)
        if text is None or text == change.after.text(path):
            return {}
        return {path: Content(text.encode())}

    def may_switch_off_tests(self, path: str, text: str) -> bool:
        return is_cmake_file(path)


def _downloads(code: str, folder: Path) -> Iterator[str]:
    """Options that point FetchContent at the sources which the user's own build has downloaded."""
    for name in sorted(set(_FETCHED.findall(code))):
        for pattern in ("*", "build/*", "out/build/*"):
            found = sorted(folder.glob(f"{pattern}/_deps/{name.lower()}-src"))
            if found:
                yield f"-DFETCHCONTENT_SOURCE_DIR_{name.upper()}={found[0]}"
                break
