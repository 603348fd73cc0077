"""What `run` does, on both backends."""

import asyncio
import secrets

import pytest

from tests.support.sandboxes import processes_named, until


async def test_a_command_gives_its_output_and_exit_code(box, root):
    result = await box.run("pwd; cat hello.txt; echo oops >&2; printf end; exit 7", timeout_s=60)
    assert (result.exit_code, result.output) == (7, f"{root}\nhello\noops\nend")
    assert not (result.ok or result.timed_out or result.truncated)
    assert (await box.run("no-such-program", timeout_s=60)).exit_code == 127
    assert (await box.run("cat; echo piped >/dev/stdout", timeout_s=None)).output == "piped\n"


async def test_a_directory_and_variables_hold_for_one_command(box, root):
    odd = "a 'b' \"c\" $HOME `id` \\\n\té"
    result = await box.run('pwd; printf %s "$ODD"; export KEPT=1', timeout_s=60, cwd="src", env={"ODD": odd})
    assert result.output == f"{root}/src\n{odd}"
    assert (await box.run('pwd; printf %s "$ODD$KEPT"', timeout_s=60)).output == f"{root}\n"


async def test_a_bad_command_fails_and_the_box_goes_on(box):
    for command, options in [
        ("echo 'unclosed", {}),
        ("echo \0", {}),
        ("true", {"cwd": "missing"}),
        ("true", {"env": {"-u": "x"}}),
    ]:
        result = await box.run(command, timeout_s=60, **options)
        assert not result.ok and result.output
    assert (await box.run("echo '\ud800'; printf '\\377'", timeout_s=60)).output == "\\ud800\n\ufffd"
    assert (await box.run(f"printf %s {'x' * 500_000} | wc -c", timeout_s=60)).output == "500000\n"


async def test_long_output_keeps_both_ends_and_marks_the_cut(box):
    result = await box.run(
        "echo first; head -c 50000000 /dev/zero; echo last", timeout_s=120, max_output=1000
    )
    assert result.ok and result.truncated
    assert result.output.startswith("first\n") and result.output.endswith("last\n")
    assert f"[… {50_000_011 - 1000} bytes of output cut …]" in result.output
    endless = await box.run("yes", timeout_s=0.3, max_output=1000)
    assert endless.timed_out and len(endless.output) < 1100
    assert (await box.run("echo clean", timeout_s=60)).output == "clean\n"


def stubborn(marker):
    """A command whose child ignores signals and leaves its session."""
    return f"(trap '' TERM HUP INT; setsid bash -c 'exec -a {marker} sleep 600' &); echo started; sleep 600"


async def test_a_time_out_kills_all_that_the_command_started(box):
    marker, seconds = secrets.token_hex(8), 0.5
    while True:
        running = asyncio.create_task(box.run(stubborn(marker), timeout_s=seconds))
        await until(lambda: processes_named(marker) or running.done())  # noqa: B023
        seen, result = not running.done(), await running
        if seen and result.output:
            break
        seconds *= 2
    assert (result.timed_out, result.ok, result.output) == (True, False, "started\n")
    await until(lambda: not processes_named(marker))


async def test_cancelling_kills_all_that_the_command_started(box):
    marker = secrets.token_hex(8)
    running = asyncio.create_task(box.run(stubborn(marker), timeout_s=None))
    await until(lambda: processes_named(marker))
    running.cancel()
    with pytest.raises(asyncio.CancelledError):
        await running
    await until(lambda: not processes_named(marker))
    assert (await box.run("echo next", timeout_s=60)).output == "next\n"


async def test_nothing_outlives_its_command(box):
    started = await box.run("setsid sleep 600 & until pgrep -x sleep; do :; done", timeout_s=60)
    assert started.ok
    assert (await box.run("pgrep -x sleep", timeout_s=60)).exit_code == 1


async def test_signals_work_as_they_do_outside(box):
    masks = await box.run("grep SigIgn /proc/self/status", timeout_s=60)
    assert int(masks.output.split()[1], 16) & 0x7FFFFFFF == 0
    tidy = await box.run("trap '' TERM; kill 0; exit 5", timeout_s=60)
    assert tidy.exit_code == 5
    orphan = "(sleep 0.1 & echo $! >/tmp/pid); while kill -0 $(cat /tmp/pid) 2>/dev/null; do sleep 0.05; done"
    assert (await box.run(orphan, timeout_s=60)).ok


async def test_non_blocking_output_does_not_reach_the_next_command(box):
    assert (await box.run("python3 -c 'import os; os.set_blocking(1, False)'", timeout_s=60)).ok
    assert (
        await box.run("python3 -c 'import os; print(os.get_blocking(1))'", timeout_s=60)
    ).output == "True\n"


async def test_calls_made_at_once_take_turns(box):
    results = await asyncio.gather(*(box.run(f"echo {n}", timeout_s=60) for n in range(30)))
    assert [result.output for result in results] == [f"{n}\n" for n in range(30)]
