"""Ruby: RSpec and minitest, through Bundler where the project has a Gemfile."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from goal_auditor.core.tree import Tree
from goal_auditor.languages.check import Check
from goal_auditor.languages.manifests import folders_with, outermost
from goal_auditor.languages.paths import join
from goal_auditor.languages.protocol import ErrorFormat, Language
from goal_auditor.languages.ruby.runners import MINITEST, RSPEC
from goal_auditor.languages.ruby.syntax import RUBY
from goal_auditor.languages.ruby.toolchain import RubyToolchain

_GEMFILES = ("Gemfile", "gems.rb")
_TEST_NAME = re.compile(r"test_.*\.rb|.*_test\.rb")
_TEST_TASK = re.compile(r"TestTask\.(?:new|create)\b(?![( ]*[:'\"](?!test\b))")
_LOAD_ALL = """ruby -Ilib -I{0} -e 'Dir["{0}/**/{1}.rb"].sort.each {{ |file| require "./#{{file}}" }}'"""
_MISSING_FILE = re.compile(r"cannot load such file -- ([^\s/]+)")


class Ruby(Language):
    title = "Ruby"
    programs = ("ruby", "rspec", "rake", "bundle", "rails")
    suffixes = (".rb",)
    manifests = _GEMFILES
    tool_names = (("lint", r"rubocop|standardrb"),)
    test_commands = r"rspec|rake (?:test|spec)|rails test"
    test_files = r".*_(?:spec|test)\.rb|(?:spec|rails)_helper\.rb"
    harness_files = r"rakefile|\.rspec|\.simplecov|\.rubocop(?:_todo)?\.yml"
    test_settings = r"\.rspec|\.simplecov"
    test_mark = r"\bdescribe\b|def test_|\b(?:it|test) ['\"]"
    mixes_with_others = True
    runners = (RSPEC, MINITEST)
    syntax = RUBY
    toolchain = RubyToolchain()
    cannot_run = (
        r"Bundler::(?:GemNotFound|GitError|RubyVersionMismatch)|^Could not find .+ in (?:locally|any of)"
        r"|Gem::(?:MissingSpec\w*Error|GemNotFoundException)|^Your Ruby version is |is not yet checked out"
        r"|^rake aborted!\nLoadError: "
    )
    absences = (
        (
            r"Could not find (?:gem )?(.+?) in (?:locally|any of)",
            r"\1 is not installed: run `bundle install`",
        ),
    )
    error_formats = (
        ErrorFormat(r"(?P<file>[^\s:]+\.rb):(?P<line>\d+):in [`'].*?': (?P<message>.+ \([\w:]+\))"),
    )
    dependency_paths = r"(?:^|/)vendor/bundle/"
    short_of_coverage = r"below the expected minimum coverage"

    def detect(self, tree: Tree, root: Path) -> Iterator[Check]:
        tested = {}
        for folder in dict.fromkeys([".", *folders_with(tree, *_GEMFILES)]):
            checks = [*_rspec(tree, folder), *_minitest(tree, folder)]
            if checks:
                tested[folder] = checks
        for folder in outermost(list(tested)):
            has_gemfile = any(join(folder, name) in tree for name in _GEMFILES)
            for check in tested[folder]:
                if has_gemfile and check.tool != "rails":
                    # A Gemfile also lists tools that the tests can do without.
                    yield replace(
                        check,
                        command=f"bundle exec {check.command}",
                        fallback=check.fallback or check.command,
                    )
                else:
                    yield check

    def lacks_something(self, output: str, tree: Tree) -> bool:
        """A file that cannot be loaded is a missing gem, if the project declares one of that name."""
        if super().lacks_something(output, tree):
            return True
        missing = set(_MISSING_FILE.findall(output))
        if not missing:
            return False
        declared = {"minitest", "rspec"}
        for path in tree.entries:
            if path.endswith((*_GEMFILES, ".gemspec")):
                declared.update(re.findall(r"(?:\bgem|_dependency)[( ]+.([\w-]+)", tree.text(path) or ""))
        return any(name in missing or name.partition("-")[0] in missing for name in declared)


def _ruby_files(tree: Tree, folder: str) -> list[str]:
    return [path for path in tree.entries if path.startswith(f"{folder}/") and path.endswith(".rb")]


def _rspec(tree: Tree, folder: str) -> Iterator[Check]:
    files = _ruby_files(tree, join(folder, "spec"))
    if not any(path.endswith("_spec.rb") for path in files):
        return
    uses_minitest = any(re.search(r"minitest/[\w/]*autorun", tree.text(path) or "") for path in files)
    if uses_minitest and join(folder, ".rspec") not in tree:
        yield Check("test", "minitest", _LOAD_ALL.format("spec", "*_spec"), folder)
    else:
        yield Check("test", "rspec", "rspec", folder)


def _minitest(tree: Tree, folder: str) -> Iterator[Check]:
    files = _ruby_files(tree, join(folder, "test"))
    if not any(_TEST_NAME.fullmatch(posixpath.basename(path)) for path in files):
        return
    plain = _LOAD_ALL.format("test", "{test_*,*_test}")
    if join(folder, "bin/rails") in tree:
        yield Check("test", "rails", "ruby bin/rails test", folder)
    elif _TEST_TASK.search(tree.text(join(folder, "Rakefile")) or ""):
        yield Check("test", "rake", "rake test", folder, fallback=plain)
    else:
        yield Check("test", "minitest", plain, folder)
