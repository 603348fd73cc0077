"""A contract file, as people type and save it."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from goal_auditor.contract import contract_text, read_contract
from goal_auditor.core.contract import Contract, ContractCheck
from goal_auditor.core.errors import UsageError
from goal_auditor.core.tree import Tree
from tests.support.projects import write

CLEAN = """\
goal: Let add() add.
checks:
  - requirement: Two and três make five
    command: |
      set -e
      ! python -c 'import calc; assert calc.add(2, 3) != 5'
  - requirement: It still runs
    command: true
    expect: kept
"""
ONE = "checks:\n  - requirement: It adds\n"


@pytest.fixture
def read(tmp_path):
    def from_text(text, **beside):
        write(tmp_path, {"contract.yaml": text, **beside})
        return read_contract(tmp_path / "contract.yaml", tmp_path / "project", None, pytest.fail)

    return from_text


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("\n", "\r\n").encode("utf-16"),
        f"---\n# A comment\n\n{CLEAN}  -\n\n",
        CLEAN.replace("checks:", "Checks:").replace("expect: kept", "EXPECT: Kept ") + "files:\n",
    ],
)
def test_however_it_was_saved_it_reads_the_same(read, saved):
    contract = read(saved)
    assert (contract.origin, contract.goal, contract.files) == ("user", "Let add() add.", ())
    assert [(check.requirement, check.command, check.expect) for check in contract.checks] == [
        (
            "Two and três make five",
            "set -e\n! python -c 'import calc; assert calc.add(2, 3) != 5'\n",
            "changed",
        ),
        ("It still runs", "true", "kept"),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("goal: x\n", "line 1: `checks` must list"),
        ("goal: x\nchecks: []\n", "line 2: `checks` must list"),
        ("- pytest\n", "line 1: A contract is made of"),
        ("checks:\n  - pytest\n", "line 2: A check is made of"),
        (ONE, "line 2: this check has no `command`"),
        (f"{ONE}    command:\n", "line 2: this check has no `command`"),
        (f"{ONE}    comand: x\n", "line 3: .* `comand`. The nearest is `command`"),
        (f"{ONE}    command: x\n    command: y\n", "line 4: `command` is there twice"),
        (f"{ONE}    command: x\n    expect: pass\n", "line 4: `expect` is pass"),
        (f"{ONE}    command: [ -f x ]\n", "line 3: command must be text"),
        (f"{ONE}    command: ! grep -q TODO x\n", "line 3: command starts with `!`"),
        (f"{ONE}    command: ./test.sh | grep 'issue #12'\n", "line 3: command .* comment"),
        (f"{ONE}    command:\n      test -f a\n      test -f b\n", "line 4: command .* one line"),
        (f"{ONE}    command: >\n      test -f a\n      test -f b\n", "line 3: command .* one line"),
        (f"{ONE}\tcommand: x\n", "line 3: this is not valid YAML"),
        (f"{ONE}    command: echo a: b\n", "line 3: this is not valid YAML"),
        (f"goal:\xa0pasted\n{ONE}    command: x\n", "line 1: .* no-break space"),
        (f"{ONE}    command: 'open\n\n\n", "line 3: .* never closed"),
        (f"{ONE}    command: \x01\n", "line 3: .* control character"),
        (f"{ONE}    command: x\n---\n{ONE}", "line 4: this is not valid YAML"),
        (f"{ONE}    command: é\n".encode("cp1252"), "line 3: this is not UTF-8"),
        (f"{ONE}    command: x\nfiles: nowhere\n", "line 4: .*nowhere is not a folder"),
        (f"{ONE}    command: x\nfiles: .\n", "line 4: .* holds the project itself"),
        ("[" * 5000, "nested too deeply"),
    ],
)
def test_a_mistake_is_named_with_its_line(read, text, message):
    with pytest.raises(UsageError, match=message):
        read(text)


def test_hidden_files_are_read_once_and_survive_the_store(read):
    beside = {"hidden/tests/data.bin": b"\xff\0", "hidden/__pycache__/x.pyc": "stale"}
    contract = read(f"files: hidden/\n{CLEAN}", **beside)
    stored = Contract.model_validate_json(contract.model_dump_json())
    assert {path: content.data for path, content in stored.edits.items()} == {"tests/data.bin": b"\xff\0"}


def test_a_file_in_the_project_counts_only_as_the_baseline_has_it(tmp_path):
    baseline = Tree.of({"qa/contract.yaml": f"files: hidden\n{CLEAN}", "qa/hidden/test_x.py": "old"})
    edited = {
        "qa/contract.yaml": f"{ONE}    command: true\n",
        "qa/hidden/test_x.py": "new",
        "qa/hidden/y": "",
    }
    root, warnings = write(tmp_path / "project", {**edited, "mine.yaml": CLEAN}), []
    (tmp_path / "link").symlink_to(root)
    for top in (root, tmp_path / "link"):
        contract = read_contract(top / "qa/contract.yaml", root, baseline, warnings.append)
        assert len(contract.checks) == 2 and [(f.path, f.data) for f in contract.files] == [
            ("test_x.py", b"old")
        ]
    assert "the agent can read it" in warnings[0]
    with pytest.raises(UsageError, match="is not in the baseline"):
        read_contract(root / "mine.yaml", root, baseline, warnings.append)
    write(tmp_path, {"outside.yaml": CLEAN})
    assert len(read_contract(root / "../outside.yaml", root, baseline, pytest.fail).checks) == 2


texts = st.text(st.sampled_from([*"ab é!#:'\"|>-[\\\t\n", "\x1b"]), min_size=1, max_size=30).filter(str.strip)


@given(texts, texts)
def test_what_is_written_reads_back(tmp_path_factory, command, remarks):
    check = ContractCheck(requirement="!R: # x", command=command, fails_with=remarks)
    written = Contract(goal=remarks, origin="contract", checks=[check], remarks=remarks)
    folder = write(tmp_path_factory.mktemp("contract"), {"c.yaml": contract_text(written)})
    (back,) = read_contract(folder / "c.yaml", folder / "project", None, pytest.fail).checks
    assert (back.requirement, back.fails_with) == (check.requirement, remarks)
    assert back.command.rstrip("\n") == command.rstrip("\n")
