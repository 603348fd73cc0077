import asyncio

import pytest

from goal_auditor.core import events


@pytest.mark.parametrize(("slow_after_s", "kinds"), [(0, ["started", "finished"]), (600, [])])
async def test_only_a_slow_wait_becomes_a_step(monkeypatch, slow_after_s, kinds):
    monkeypatch.setattr(events, "SLOW_AFTER_S", slow_after_s)
    seen = []
    with events.step_if_slow(seen.append, "Reading"):
        await asyncio.sleep(0.01)
    assert [event.kind for event in seen] == kinds
