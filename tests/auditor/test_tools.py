"""The tools in a real sandbox, with GNU's utilities and with BusyBox's."""

from dataclasses import dataclass

import pytest

from goal_auditor.auditor.tools import MAX_OUTPUT, TOOL_NAMES, SandboxTools, ToolOutput, use_tool
from goal_auditor.models.protocol import ToolCall
from tests.support.markers import installed_program
from tests.support.projects import write

FILES = {
    "calc.py": "def add(a, b):\r\n    return 42\r\n",
    "src/deep/util.ts": "export const Answer = 42\n",
    "-odd $(name)'s.txt": "odd\n",
    "node_modules/dep/index.js": "42\n",
    "long.txt": "".join(f"line {number}\n" for number in range(1, 601)),
    "image.bin": b"\0\1",
    "empty": "",
}


@dataclass
class BusyBox:
    """A box whose commands see nothing but BusyBox, as in the smallest images."""

    box: object

    def run(self, command, env, **options):
        wrapped = (
            'mkdir -p /tmp/bb && busybox --install -s /tmp/bb && PATH=/tmp/bb exec /tmp/bb/sh -c "$SCRIPT"'
        )
        return self.box.run(wrapped, env=env | {"SCRIPT": command}, **options)


@pytest.fixture
def project(tmp_path):
    return write(tmp_path / "project", FILES)


def use(box, tool, arguments):
    return use_tool(SandboxTools(box, 60).offer(TOOL_NAMES), ToolCall("id", tool, arguments))


SEARCHES = [
    (
        "grep",
        {"pattern": "(return|=) 42"},
        ["./calc.py:2:    return 42", "./src/deep/util.ts:1:export const Answer = 42"],
    ),
    ("grep", {"pattern": "^42", "path": "node_modules/"}, ["./node_modules/dep/index.js:1:42"]),
    ("grep", {"pattern": "^42"}, []),
    ("grep", {"pattern": "ODD", "ignore_case": "True", "path": None}, ["./-odd $(name)'s.txt:1:odd"]),
    ("grep", {"pattern": "add", "glob": "*.ts"}, []),
    ("grep", {"pattern": "-v", "path": "calc.py"}, []),
    ("grep", {"pattern": "("}, None),
    ("grep", {"pattern": "x", "path": "missing"}, None),
    ("find", {"pattern": "**/*.{py,ts}"}, ["./calc.py", "./src/deep/util.ts"]),
    ("find", {"pattern": "src/**/*.ts"}, ["./src/deep/util.ts"]),
    ("find", {"pattern": "*.js"}, []),
    ("find", {"pattern": "*", "path": "-delete"}, None),
    ("ls", {"path": "src", "unknown": 1}, ["deep/"]),
    ("ls", {"path": "-odd $(name)'s.txt"}, ["./-odd $(name)'s.txt"]),
    ("ls", {"path": "missing; true"}, None),
]


@pytest.mark.parametrize("utilities", ["gnu", "busybox"])
async def test_searches_and_listings(box, utilities):
    assert installed_program("busybox")
    for tool, arguments, lines in SEARCHES:
        outcome = await use(BusyBox(box) if utilities == "busybox" else box, tool, arguments)
        assert (sorted(outcome.output.splitlines()) if outcome.ok else None) == lines, (
            tool,
            arguments,
            outcome,
        )


async def test_read(box, project):
    whole = await use(box, "read", {"path": f"{project}/calc.py"})
    assert whole == ToolOutput(True, "1\tdef add(a, b):\n2\t    return 42")
    assert (
        "cut after line 500; go on with offset 501" in (await use(box, "read", {"path": "long.txt"})).remark
    )
    window = await use(box, "read", {"path": "long.txt", "offset": "599", "limit": 5.0})
    assert window == ToolOutput(True, "599\tline 599\n600\tline 600")
    assert await use(box, "read", {"path": "empty"}) == ToolOutput(True, "", "The file is empty.")
    for arguments in (
        {"path": "missing"},
        {"path": "src"},
        {"path": "image.bin"},
        {"path": "calc.py", "offset": 9},
    ):
        assert not (await use(box, "read", arguments)).ok


async def test_no_tool_sees_the_hosts_files(box, tmp_path):
    secret = write(tmp_path, {"secret.txt": "hunter2"}) / "secret.txt"
    await box.run(f"ln -s {secret} link", timeout_s=60)
    for path in (str(secret), "../secret.txt", "link"):
        for tool, arguments in [("read", {"path": path}), ("grep", {"pattern": "hunter", "path": path})]:
            assert "hunter2" not in (await use(box, tool, arguments)).output


async def test_output_is_capped_and_the_cut_is_marked(box):
    flood = await use(
        box, "bash", {"command": "seq 500000 | tee /tmp/many; tr -d '\\n' </tmp/many >/tmp/wide"}
    )
    assert flood.ok and len(flood.output) < MAX_OUTPUT + 200 and "cut" in flood.remark
    many = await use(box, "read", {"path": "/tmp/many", "limit": 500000})
    assert len(many.output) <= MAX_OUTPUT and "cut after line" in many.remark
    assert (await use(box, "read", {"path": "/tmp/wide"})).output.endswith("characters cut …]")


@pytest.mark.parametrize(
    ("tool", "arguments", "remark"),
    [
        ("write", {"path": "x"}, "no such tool"),
        ("bash", None, "not a JSON object"),
        ("bash", {"cmd": "ls"}, "`command` is required"),
        ("bash", {"command": ["ls"]}, "must be of type string"),
        ("bash", {"command": "a\0b"}, "no NUL"),
        ("bash", {"command": "x" * 200_000}, "at most"),
        ("read", {"path": "calc.py", "offset": -1}, "must be of type integer"),
    ],
)
async def test_a_bad_call_is_explained_and_is_not_evidence(tool, arguments, remark):
    outcome = await use(None, tool, arguments)
    assert not outcome.ok and remark in outcome.remark
