"""Talking to a program, and ending it."""

import asyncio
import os

import psutil
import pytest

from goal_auditor.system.channel import talking_to
from goal_auditor.system.tree import ProgramFailed


async def test_a_cancellation_during_the_clean_up_still_waits_for_the_tree_to_end(tmp_path):
    stubborn = """trap '' TERM; echo "{\\"pid\\": $$}"; exec sleep 600"""
    leaving = asyncio.Future()

    async def talk():
        async with talking_to(["sh", "-c", stubborn], tmp_path, os.environ) as channel:
            leaving.set_result((await channel.receive())["pid"])

    task = asyncio.create_task(talk())
    pid = await leaving
    await asyncio.sleep(0.05)
    task.cancel()
    await asyncio.wait([task])
    assert not psutil.pid_exists(pid)


async def test_lines_that_are_no_messages_are_passed_over_and_the_end_is_explained(tmp_path):
    script = """head -c 34000000 /dev/zero; printf '\\n[1]\\n\\377\\n{"a": 1}\\n'; echo Broken >&2; exit 3"""
    async with talking_to(["sh", "-c", script], tmp_path, os.environ) as channel:
        assert await channel.receive() == {"a": 1}
        with pytest.raises(ProgramFailed, match=r"sh exited with status 3\. Broken"):
            await channel.receive()
        channel.send({"to": "nobody"})
