"""Runs that spare cores make ahead of need change the order of the runs, and never the evidence."""

import asyncio
from contextlib import asynccontextmanager
from dataclasses import replace

import pytest

from goal_auditor.core.errors import SandboxError
from goal_auditor.core.events import ignore
from goal_auditor.evidence import CheckRunner, EvidenceOptions, gather, with_tested_lines
from goal_auditor.evidence.checks import spare_cores
from goal_auditor.evidence.checks.plan import plan_for
from goal_auditor.evidence.checks.spare_cores import SpareCores
from goal_auditor.evidence.experiments import newly_passing
from tests.support.calculators import FAR_TEST
from tests.support.calculators import UNITTEST as CALC
from tests.support.evidence import stage

BROKEN = CALC.files | CALC.edit(CALC.bug)
EDITED_TEST = CALC.edit(CALC.bug, (CALC.tests, "3), 5", "3), -1"))


@pytest.fixture
def machine(monkeypatch):
    """Two cores of a larger machine, of which one is idle until the test says otherwise."""
    state = {"idle": 1, "looks": 0}

    def look():
        state["looks"] += 1
        return state["idle"]

    monkeypatch.setattr(spare_cores, "idle_cores", look)
    monkeypatch.setattr(spare_cores, "allowed_cores", lambda: 2)
    monkeypatch.setattr(spare_cores.os, "cpu_count", lambda: 16)
    monkeypatch.setattr(spare_cores, "LOOK_EVERY_S", 0.002)
    monkeypatch.setattr(spare_cores, "MAX_MEMORY_PERCENT", 101)
    return state


async def until(condition):
    async with asyncio.timeout(120):
        while not condition():
            await asyncio.sleep(0.005)


async def audit_side_by_side(root, before, edits, spoil=lambda result: result):
    """The first run does not end until a second box has run its command, whose result goes through `spoil`."""
    change, open_box, commands = await stage(root, before, edits)
    boxes, ended = [], []

    @asynccontextmanager
    async def open_in_step():
        async with open_box() as box:
            boxes.append(box)
            run = box.run

            async def run_in_step(command, **options):
                result = await run(command, **options)
                if box is boxes[0]:
                    await until(lambda: ended)
                elif box is boxes[1]:
                    ended.append(result)
                    return spoil(result)
                return result

            box.run = run_in_step
            yield box

    options = EvidenceOptions(use_spare_cores=True)
    async with CheckRunner(change, root.resolve(), open_in_step, options) as runner:
        evidence = await with_tested_lines(runner, await gather(runner, ignore, will_trace=True))
    return evidence, commands


async def audit_in_turn(root, before, edits):
    change, open_box, commands = await stage(root, before, edits)
    async with CheckRunner(change, root.resolve(), open_box, EvidenceOptions()) as runner:
        return await with_tested_lines(runner, await gather(runner, ignore)), commands


def gist(evidence):
    return evidence.model_copy(update={"checks": ()})


@pytest.mark.parametrize(("before", "edits"), [(BROKEN, CALC.files), (CALC.files, EDITED_TEST)])
async def test_the_evidence_is_the_same_and_no_run_is_made_twice(tmp_path, machine, before, edits):
    alone, commands_alone = await audit_in_turn(tmp_path, before, edits)
    together, commands = await audit_side_by_side(tmp_path, before, edits)
    assert alone.newly_passing and alone.lines
    assert gist(together) == gist(alone)
    assert commands[:2] == ["full", "full"] and commands.count("full") == commands_alone.count("full")


async def test_a_whole_old_run_that_ends_in_time_spares_the_narrow_runs(tmp_path, machine, monkeypatch):
    monkeypatch.setattr(newly_passing, "MIN_MS_TO_NARROW", 0)
    monkeypatch.setattr(CheckRunner, "_is_half_done", lambda *_: True)
    before = BROKEN | {f"test_far_{n}.py": FAR_TEST for n in range(10)}
    change, open_box, commands = await stage(tmp_path, before, CALC.files)
    [check] = plan_for(change, tmp_path.resolve(), ()).checks
    options = EvidenceOptions(use_spare_cores=True)
    async with CheckRunner(change, tmp_path.resolve(), open_box, options) as runner:
        [run] = await runner.run_all([check])
        runner.run_ahead(check, "old")
        await until(lambda: len(commands) == 2)
        assert await newly_passing.newly_passing(runner, {check: run}) == ["test_calc.py::Calc::test_add"]
    assert commands == ["full", "full"]


def break_down(result):
    raise SandboxError("The box was lost.")


@pytest.mark.parametrize("spoil", [break_down, lambda result: replace(result, timed_out=True)])
async def test_a_replay_that_went_wrong_on_a_spare_core_is_made_again(tmp_path, machine, spoil):
    evidence, _ = await audit_side_by_side(tmp_path, CALC.files, EDITED_TEST, spoil)
    assert [finding.kind for finding in evidence.suspects] == ["original_tests_fail"]


@asynccontextmanager
async def two_offers():
    """Yields the cores and what became of the work, which never ends by itself."""
    cores, seen = SpareCores(enabled=True), []

    async def work():
        seen.append("started")
        try:
            await asyncio.Event().wait()
        finally:
            seen.append("stopped")

    cores.offer(work)
    cores.offer(work)
    cores.begin()
    try:
        yield cores, seen
    finally:
        await cores.close()


async def test_work_waits_for_an_idle_core_and_takes_no_more_than_are_allowed(machine):
    machine["idle"] = 0
    async with two_offers() as (_, seen):
        await until(lambda: machine["looks"] > 50)
        assert seen == []
        machine["idle"] = 8
        await until(lambda: machine["looks"] > 100)
        assert seen == ["started"]
    assert seen == ["started", "stopped"]


async def test_with_the_whole_machine_work_also_takes_the_core_that_the_audit_leaves_idle(
    machine, monkeypatch
):
    monkeypatch.setattr(spare_cores.os, "cpu_count", lambda: 2)
    async with two_offers() as (_, seen):
        await until(lambda: len(seen) == 2)
        assert seen == ["started", "started"]


@pytest.mark.parametrize(("waiting", "looks_borne"), [(1, range(60, 120)), (2, range(10, 60))])
async def test_work_gives_way_for_good_once_processes_wait_for_a_core(machine, waiting, looks_borne):
    async with two_offers() as (cores, seen):
        await until(lambda: seen)
        machine["idle"] = -waiting
        with cores.opening_a_box():
            await asyncio.sleep(0.5)
            assert seen == ["started"]
            machine["looks"] = 0
        await until(lambda: "stopped" in seen)
        assert machine["looks"] in looks_borne
        machine["idle"] = 1
        await asyncio.sleep(0.1)
        assert seen == ["started", "stopped"]


def test_this_machine_can_be_read():
    assert spare_cores.idle_cores() is not None and spare_cores.allowed_cores() > 0
