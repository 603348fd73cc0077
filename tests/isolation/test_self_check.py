"""inspect_ai's conformance suite for sandboxes, through an adapter, on both backends."""

import shlex

import pytest
from inspect_ai.util import ExecResult, OutputLimitExceededError, SandboxEnvironment, SandboxEnvironmentLimits
from inspect_ai.util._sandbox import self_check

from goal_auditor.core.tree import Content

# A box has one user, by design.
NEED_ANOTHER_USER = {
    "test_exec_as_user",
    "test_exec_as_nonexistent_user",
    "test_read_file_as_user",
    "test_write_file_as_user",
}
ERRORS = {
    "Is a directory": IsADirectoryError,
    "Permission denied": PermissionError,
    "No such file": FileNotFoundError,
}


class Adapter(SandboxEnvironment):
    """A box merges the two output streams and gives no input, so those go through files."""

    def __init__(self, box):
        self.box = box

    async def exec(self, cmd, input=None, cwd=None, env=None, user=None, timeout=None, **_):
        assert user is None
        command = f"exec {shlex.join(cmd)} 2>/tmp/stderr"
        if input is not None:
            await self.box.apply({"/tmp/stdin": content(input)})
            command += " </tmp/stdin"
        result = await self.box.run(command, timeout_s=timeout, cwd=cwd or ".", env=env, max_output=10 << 20)
        if result.timed_out:
            raise TimeoutError
        stderr = (await self.box.read("/tmp/stderr", max_bytes=10 << 20)).decode()
        if result.exit_code == 126:
            raise_named(stderr)
        return ExecResult(result.ok, result.exit_code, result.output, stderr)

    async def write_file(self, file, contents, *, user=None):
        # `apply` replaces whatever is in its way, so the shell is asked what an ordinary write would meet.
        word = shlex.quote(file)
        raise_named((await self.box.run(f"[ ! -e {word} ] || : >>{word}", timeout_s=60)).output)
        await self.box.apply({file: content(contents)})

    async def read_file(self, file, text=True, *, user=None):
        limit = SandboxEnvironmentLimits.MAX_READ_FILE_SIZE
        data = await self.box.read(file, max_bytes=limit + 1)
        if data is None:
            raise_named((await self.box.run(f"cat {shlex.quote(file)}", timeout_s=60)).output)
        if len(data) > limit:
            raise OutputLimitExceededError(SandboxEnvironmentLimits.MAX_READ_FILE_SIZE_STR, None)
        return data.decode() if text else data

    @classmethod
    async def sample_cleanup(cls, task_name, config, environments, interrupted):
        """The fixture closes the box."""


def content(body):
    return Content(body.encode() if isinstance(body, str) else body)


def raise_named(message):
    for words, error in ERRORS.items():
        if words in message:
            raise error(message)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
async def test_every_check_that_needs_only_one_user(box):
    names = [name for name in self_check.__all__ if name not in NEED_ANOTHER_USER]
    assert len(names) >= 46 and set(self_check.__all__) >= NEED_ANOTHER_USER
    for name in names:
        await getattr(self_check, name)(Adapter(box))
