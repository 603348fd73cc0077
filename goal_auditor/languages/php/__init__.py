"""PHP: PHPUnit, from the project's `vendor/bin` or else from PATH."""

import re
from collections.abc import Iterator
from pathlib import Path

from goal_auditor.core.tree import Tree
from goal_auditor.languages.check import Check
from goal_auditor.languages.manifests import folders_with, outermost, read_json, table
from goal_auditor.languages.paths import join
from goal_auditor.languages.php.runner import PHPUNIT
from goal_auditor.languages.php.syntax import PHP
from goal_auditor.languages.php.toolchain import PhpToolchain
from goal_auditor.languages.protocol import ErrorFormat, Language

_SETTINGS = ("phpunit.xml", "phpunit.dist.xml", "phpunit.xml.dist")
_BOOTSTRAP = re.compile(r"""\bbootstrap\s*=\s*["']([^"']+)""")


class Php(Language):
    title = "PHP"
    programs = ("php", "phpunit", "pest", "composer")
    suffixes = (".php",)
    manifests = ("composer.json",)
    tool_names = (("test", r"phpunit|\bpest\b"), ("typecheck", r"phpstan|psalm"), ("lint", r"phpcs"))
    test_commands = r"phpunit|pest"
    test_files = r".+Test\.php|.*\.phpt"
    harness_files = r"(?:phpunit|phpstan|psalm|\.?phpcs)[\w.-]*\.(?:xml|neon)(?:\.dist)?"
    test_settings = r"phpunit[\w.-]*"
    test_mark = r"TestCase|function test|\b(?:it|test)\("
    mixes_with_others = True
    runners = (PHPUNIT,)
    syntax = PHP
    toolchain = PhpToolchain()
    cannot_run = (
        r"(?:Cannot open (?:file|bootstrap script)|Failed opening required) \S*vendor/autoload\.php"
        r"|^PHPUnit requires the|^This version of PHPUnit requires|Composer detected issues in your platform"
    )
    absences = ((r"vendor/autoload\.php", "Composer's packages are not installed: run `composer install`"),)
    error_formats = (
        ErrorFormat(
            r"(?:PHP )?(?P<message>(?:Parse|Fatal) error: .+) in (?P<file>\S+) on line (?P<line>\d+)"
        ),
    )
    dependency_paths = r"(?:^|/)vendor/.*\.php$"

    def detect(self, tree: Tree, root: Path) -> Iterator[Check]:
        arguments = {}
        for folder in dict.fromkeys([".", *folders_with(tree, "composer.json", *_SETTINGS)]):
            found = _arguments(tree, folder)
            if found is not None:
                arguments[folder] = found
        for folder in outermost(list(arguments)):
            composer = read_json(tree, join(folder, "composer.json"))
            tool = "pest" if "pestphp/pest" in table(composer, "require-dev") else "phpunit"
            plain = tool + arguments[folder]
            if composer:
                programs = table(composer, "config").get("bin-dir", "vendor/bin")
                if not re.fullmatch(r"[\w./-]+", str(programs)):
                    programs = "vendor/bin"
                yield Check("test", tool, join(programs, plain), folder, fallback=plain)
            else:
                yield Check("test", tool, plain, folder)

    def files_loaded_by(self, check: Check, tree: Tree) -> Iterator[str]:
        for name in _SETTINGS:
            for path in _BOOTSTRAP.findall(tree.text(join(check.cwd, name)) or ""):
                # An autoloader that is written by hand lists the product's classes.
                if "autoload" not in path:
                    yield join(check.cwd, path)


def _arguments(tree: Tree, folder: str) -> str | None:
    """What PHPUnit must be told to find the tests; None if there are none."""
    if any(join(folder, name) in tree for name in _SETTINGS):
        return ""
    for name in ("tests", "test", "Tests"):
        start = join(folder, name) + "/"
        if any(path.startswith(start) and path.endswith("Test.php") for path in tree.entries):
            return f" {name}"
    return None
