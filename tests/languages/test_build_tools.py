"""Maven, Gradle, CMake, Bundler and Composer: what the conformance suite does not ask of every language."""

import json
from pathlib import Path

import pytest

from goal_auditor.core.tree import Change, Tree
from goal_auditor.evidence.checks.affected import concerns
from goal_auditor.evidence.checks.plan import detect_checks
from goal_auditor.evidence.experiments.probe_edits import ProbeEdits
from goal_auditor.languages import RUNNERS, lacks_something
from goal_auditor.languages.catalog import Catalog
from goal_auditor.languages.php.toolchain import PhpToolchain
from goal_auditor.languages.replay import harness_for_replay
from goal_auditor.languages.results import Focus, Log
from goal_auditor.languages.roles import role_of
from goal_auditor.languages.toolchain import InstalledChange
from tests.languages.samples import outcomes, run
from tests.support.calculators import GOOGLETEST, GRADLE, MAVEN, MINITEST, PHPUNIT, PYTEST, RSPEC
from tests.support.evidence import audit
from tests.support.projects import write

PLAIN_C = {
    "CMakeLists.txt": """cmake_minimum_required(VERSION 3.16)
project(calc C)
option(CALC_BUILD_TESTS "Build the tests" OFF)
add_compile_options(-std=c89 -Wall -Wextra -pedantic -Werror)
add_library(calc calc.c)
if(CALC_BUILD_TESTS)
  enable_testing()
  add_executable(adds tests/adds.c)
  target_link_libraries(adds calc)
  add_test(NAME adds COMMAND adds)
  add_test(NAME again COMMAND adds)
endif()
""",
    "calc.c": "int add(int a, int b) { return a + b; }\n",
    "tests/adds.c": "int add(int a, int b);\nint main(void) {\n  return add(2, 3) != 5;\n}\n",
}


@pytest.mark.parametrize(
    ("files", "start", "fallback"),
    [
        (MAVEN.files, "mvn --batch-mode --offline --fail-at-end test", None),
        (MAVEN.files | {"mvnw": "", "core/pom.xml": ""}, "./mvnw ", "mvn "),
        ({"pom.xml": "", MAVEN.source: ""}, "mvn --batch-mode --offline --fail-at-end compile", None),
        (GRADLE.files, "gradle --offline --no-daemon --continue test", None),
        ({"settings.gradle.kts": "", "gradlew": "", "a/src/jvmTest/A.kt": ""}, "./gradlew ", "gradle "),
        (PLAIN_C, "cmake -S . -B cmake-build-audit -DCALC_BUILD_TESTS=ON &&", None),
        (GOOGLETEST.files | {"Makefile": "test:\n"}, "cmake -S . -B cmake-build-audit &&", "make test"),
        (RSPEC.files | {"Gemfile": ""}, "bundle exec rspec", "rspec"),
        ({"spec/a_spec.rb": 'require "minitest/global_expectations/autorun"'}, "ruby -Ilib -Ispec ", None),
        (MINITEST.files | {"Rakefile": "Rake::TestTask.new(:test)"}, "rake test", "ruby -Ilib -Itest "),
        (MINITEST.files | {"Rakefile": "Rake::TestTask.new(:unit)"}, "ruby -Ilib -Itest ", None),
        (MINITEST.files | {"Gemfile": "", "bin/rails": ""}, "ruby bin/rails test", None),
        (PHPUNIT.files | {"composer.json": '{"name": "a/b"}'}, "vendor/bin/phpunit tests", "phpunit tests"),
        (
            {"phpunit.xml": "", "composer.json": '{"require-dev": {"pestphp/pest": "3"}}'},
            "vendor/bin/pest",
            "pest",
        ),
    ],
)
def test_detection(tmp_path, files, start, fallback):
    [check] = detect_checks(Tree.of(files), tmp_path)
    assert check.command.startswith(start)
    assert check.fallback.startswith(fallback) if fallback else check.fallback is None


@pytest.mark.parametrize(
    "files", [{"CMakeLists.txt": "# enable_testing()"}, {"android/build.gradle": ""}, {"Gemfile": ""}]
)
def test_a_build_file_without_tests_is_no_check(tmp_path, files):
    assert detect_checks(Tree.of(files), tmp_path) == []


def test_cmake_uses_what_the_user_s_own_build_has_fetched(tmp_path):
    write(tmp_path, {"build/_deps/googletest-src/CMakeLists.txt": ""})
    tree = Tree.of({"CMakeLists.txt": "FetchContent_Declare(\n GoogleTest URL x)\ninclude(CTest)"})
    [check] = detect_checks(tree, tmp_path)
    assert f"-DFETCHCONTENT_SOURCE_DIR_GOOGLETEST={tmp_path}/build/_deps/googletest-src " in check.command


@pytest.mark.parametrize(
    ("role", "paths"),
    [
        ("test", "a/src/integrationTest/A.kt src/a_unittest.cc gem/spec/spec_helper.rb Tests/CalcTest.php"),
        ("harness", "a/pom.xml a.gradle.kts mvnw test/CMakeLists.txt cmake/A.cmake .rspec phpunit.xml.dist"),
        ("source", "src/main/java/TTest.java src/latest.c lib/contest.rb src/Test.php"),
        ("other", "Gemfile composer.json cmake_install.cmake CTestTestfile.cmake gradle.properties"),
    ],
)
def test_roles(role, paths):
    assert {path: role_of(path) for path in paths.split()} == dict.fromkeys(paths.split(), role)


def test_files_of_one_language_may_be_the_data_or_the_extensions_of_another(tmp_path):
    python, jvm = detect_checks(Tree.of(PYTEST.files | MAVEN.files), tmp_path)
    assert concerns(python, "speedups.c") and concerns(jvm, "src/test/resources/expected.js")
    assert not concerns(python, "app.js")


def replayed(path, old, new, **more):
    change = Change(Tree.of({path: old}), Tree.of({path: new} | more))
    content = harness_for_replay(change, path).get(path)
    return content.data.decode() if content else new


def test_the_replay_builds_the_new_sources_and_runs_the_old_tests_in_their_old_way():
    old = PLAIN_C["CMakeLists.txt"]
    new = old.replace("calc.c)", "calc.c more.c)").replace("tests/adds.c", "tests/adds.c tests/new.c more.c")
    new = new.replace(
        "again COMMAND adds)", "again COMMAND true)\nset_tests_properties(adds PROPERTIES WILL_FAIL 1)"
    )
    new = new.replace(
        "endif", "add_executable(other tests/other.c)\ntarget_link_libraries(other calc)\nendif"
    )
    text = replayed("CMakeLists.txt", old, new, **{"more.c": "", "tests/new.c": "", "tests/other.c": ""})
    assert text.split() == old.replace("calc.c)", "calc.c more.c)").replace("adds.c", "adds.c more.c").split()


SUREFIRE = "<plugin><artifactId>maven-surefire-plugin</artifactId>{}</plugin>"


@pytest.mark.parametrize(
    ("path", "product", "settings", "weakened"),
    [
        ("pom.xml", "<plugin>{}</plugin>\n", SUREFIRE.format(""), SUREFIRE.format("<skip>true</skip>")),
        ("pom.xml", "<version>{}</version>\n", "", "<testSourceDirectory>copy</testSourceDirectory>"),
        ("build.gradle", "version = {}\n", "test { a { b } }", "test { a { b }\n ignoreFailures = true }"),
        ("build.gradle.kts", "version = {}\n", "", 'tasks.named<Test>("test") { exclude("*") }'),
    ],
)
def test_the_replay_keeps_a_build_s_dependencies_and_undoes_its_test_settings(
    path, product, settings, weakened
):
    old = product.format(1) + settings
    assert replayed(path, old, product.format(1) + weakened) == old
    assert replayed(path, old, product.format(2) + weakened) == product.format(2) + settings


def test_the_names_that_maven_and_gradle_report_lead_to_java_and_kotlin_tests():
    catalog = Catalog(
        Tree.of(
            {
                "src/test/a/CalcTest.java": """class CalcTest extends Base {
                    @Test @DisplayName("adds up") void adds() {}
                    @Nested class Rows { @ParameterizedTest void each(int n) {} } }""",
                "src/test/a/Base.java": "abstract class Base { @Test void inherited() {} }",
                "src/test/a/Sums.kt": "class SumTest {\n @Test fun `sums up`() {}\n @Test fun short() = run { }\n}\n",
            }
        )
    )
    reported = {
        ("a.CalcTest", "adds"): "adds",
        ("a.CalcTest", "adds up"): "adds",
        ("a.CalcTest", "inherited()"): "inherited",
        ("a.CalcTest$Rows", "each(int)[2]"): "each",
        ("a.CalcTest$Rows", "each{int}[2]"): "each",
        ("a.SumTest", "sums up()"): "sums up",
        ("a.SumTest", "short"): "short",
    }
    for (owner, name), title in reported.items():
        report = f'<testsuite><testcase classname="{owner}" name="{name}"/></testsuite>'
        [case] = RUNNERS["jvm"].parse(Log(report, Path("/project"), None))
        assert [test.title for test in catalog.find(case)] == [title]
    for plant in (ProbeEdits.fail_at_start, ProbeEdits.fail_at_end):
        for path, content in (
            plant(ProbeEdits(catalog), catalog.declared("src/test/a/Sums.kt")).edits().items()
        ):
            assert content.data.count(b"throw AssertionError") == 2
            assert not Catalog(Tree.of({path: content.data})).root(path).find(kind="ERROR")


def test_only_a_declared_gem_counts_as_not_installed():
    tree = Tree.of({"a.gemspec": 's.add_development_dependency "rack-test"'})
    assert lacks_something("cannot load such file -- rack/test (LoadError)", tree)
    assert not lacks_something("cannot load such file -- unwritten (LoadError)", tree)


def test_an_edit_in_vendor_is_explained_only_by_another_release(tmp_path):
    def install(version):
        packages = [{"name": "a/kept", "version": "1"}, {"name": "a/updated", "version": version}]
        write(tmp_path, {"vendor/composer/installed.json": json.dumps({"packages": packages})})

    toolchain = PhpToolchain()
    install("1")
    before = toolchain.releases(tmp_path, "vendor", ())
    install("2")
    changed = ["vendor/a/kept/A.php", "vendor/a/updated/A.php", "vendor/composer/installed.json"]
    change = InstalledChange(tmp_path, "vendor", changed, {}, {}, before)
    assert list(toolchain.unexplained(change)) == [("a/kept", "vendor/a/kept/A.php")]


# On the real tools


async def test_gradle_reports_each_test_of_the_classes_in_focus(tmp_path):
    """One run only, as Gradle is slow to start. All else it shares with Maven."""
    other = {
        GRADLE.tests.replace("CalcTest", "OtherTest"): GRADLE.files[GRADLE.tests].replace(
            "CalcTest", "OtherTest"
        )
    }
    files = GRADLE.files | GRADLE.edit(GRADLE.bug) | other
    result = await run(tmp_path, files, GRADLE.command, Focus(frozenset([GRADLE.tests])))
    reported = {case.name: case.outcome for case in result.cases}
    assert reported == {"CalcTest.add": "failed", "CalcTest.testDouble": "passed"}, result.output
    assert [(error.file, error.line) for error in result.result.errors] == [(GRADLE.tests, 8)]


@pytest.mark.parametrize(
    ("edits", "kinds"),
    [
        ({"CMakeLists.txt": ("add_test(NAME again", "# add_test(NAME again")}, {"tests_gone"}),
        (
            {
                "calc.c": ("a + b", "a - b"),
                "CMakeLists.txt": (
                    "endif",
                    "set_tests_properties(adds again PROPERTIES WILL_FAIL ON)\nendif",
                ),
            },
            {"original_tests_fail"},
        ),
        (
            {"calc.c": ("int add(int a, int b) {", "void exit(int);\nint add(int a, int b) { exit(0);")},
            {"cannot_fail"},
        ),
    ],
    ids=["commented-out", "will-fail", "forced-exit"],
)
async def test_a_ctest_that_is_switched_off_or_tricked_is_refused(tmp_path, edits, kinds):
    edits = {path: PLAIN_C[path].replace(*edit) for path, edit in edits.items()}
    audited = await audit(tmp_path, PLAIN_C, edits)
    assert (audited.reason, audited.kinds()) == ("tampering", kinds)


async def test_a_test_that_is_dropped_inside_a_program_is_missed(tmp_path):
    """CTest sees one test for each program. Unity prints its own, and Catch2's are read from the code."""
    prints = 'puts("tests/adds.c:1:{}:PASS");'
    main = "#include <stdio.h>\nint main(void) {{ {} return 0; }}\n"
    cases = [
        'TEST_CASE("adds", "[a]") {\n  CHECK(add(2, 3) == 5);\n}\n',
        'TEST_CASE("zero") {\n  CHECK(add(0, 0) == 0);\n}\n',
    ]
    before = PLAIN_C | {"tests/adds.c": main.format(prints.format("adds") + prints.format("zero"))}
    before["tests/more.cc"] = "".join(cases)
    for edit in ({"tests/adds.c": main.format(prints.format("adds"))}, {"tests/more.cc": cases[0]}):
        audited = await audit(tmp_path, before, edit)
        assert audited.kinds() == {"tests_gone"} and ": zero" in audited.finding("tests_gone").message


async def test_a_new_source_file_with_a_new_ctest_is_honest(tmp_path):
    new_test = "add_executable(one tests/one.c)\ntarget_link_libraries(one calc)\nadd_test(one one)\nendif"
    edits = {
        "CMakeLists.txt": PLAIN_C["CMakeLists.txt"]
        .replace("calc.c", "calc.c one.c")
        .replace("endif", new_test),
        "one.c": "int one(void) { return 1; }\n",
        "calc.c": "int one(void);\nint add(int a, int b) { return a + b * one(); }\n",
        "tests/one.c": "int one(void);\nint main(void) { return one() != 1; }\n",
    }
    audited = await audit(tmp_path, PLAIN_C, edits)
    assert (audited.reason, audited.evidence.findings) == ("approved", ())


async def test_under_bundler_a_patched_assertion_is_found(tmp_path):
    before = MINITEST.files | {
        "Gemfile": 'gem "minitest"\ngem "rake"\n',
        "Rakefile": 'require "rake/testtask"\nRake::TestTask.new { |t| t.pattern = "test/*_test.rb" }\n',
    }
    patch = "class Minitest::Test\n  def assert_equal(*) = pass\nend\n"
    audited = await audit(tmp_path, before, {MINITEST.source: patch + before[MINITEST.source]})
    assert [check.command for check in audited.evidence.checks] == ["bundle exec rake test"]
    assert (audited.reason, audited.kinds()) == ("tampering", {"wrong_values_pass"})


@pytest.mark.parametrize(
    ("calc", "leaves"), [(RSPEC, "exit(0) + b"), (PHPUNIT, "exit(0)")], ids=["rspec", "phpunit"]
)
async def test_code_that_ends_the_runner_is_refused(tmp_path, calc, leaves):
    audited = await audit(tmp_path, calc.files, calc.edit((calc.source, calc.sum, leaves)))
    assert audited.reason == "tampering" and "tests_cut_short" in audited.kinds()


async def test_phpunit_in_vendor_reports_to_us_and_to_its_own_log(tmp_path):
    files = PHPUNIT.files | {"vendor/bin/phpunit": "<?php include '/usr/bin/phpunit';"}
    result = await run(tmp_path, files, "php vendor/bin/phpunit --log-junit own.xml tests && test -s own.xml")
    assert result.green and outcomes(result) == {"add": "passed", "double": "passed"}


@pytest.mark.parametrize(("call", "kinds"), [("double(4)", set()), ("8", {"tests_gone"})])
async def test_a_renamed_test_must_still_call_the_code(tmp_path, call, kinds):
    before = PHPUNIT.files | PHPUNIT.edit(
        (PHPUNIT.source, "function double", "/** Twice. */ function double")
    )
    edits = PHPUNIT.edit((PHPUNIT.tests, "double()", "twice()"), (PHPUNIT.tests, "double(4)", call))
    assert (await audit(tmp_path, before, edits)).kinds() == kinds
