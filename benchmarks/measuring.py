"""Timing things against each other."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

PROGRAM = str(Path(sys.executable).with_name("goal-auditor"))


def isolate(home: Path) -> None:
    """Keep the user's settings, keys and records out of a benchmark."""
    for name in [name for name in os.environ if name.startswith(("PI_", "ANTHROPIC_", "OPENAI_"))]:
        del os.environ[name]
    for name in ("PI_CODING_AGENT_DIR", "XDG_CONFIG_HOME", "XDG_STATE_HOME"):
        os.environ[name] = str(home / name.lower())


def command(
    words: Sequence[object],
    cwd: Path,
    *,
    env: Mapping[str, str] | None = None,
    stdin: str = "",
    code: int | tuple[int, ...] = 0,
) -> Callable[[], None]:
    def run() -> None:
        argv = [str(word) for word in words]
        done = subprocess.run(
            argv, cwd=cwd, env=os.environ | dict(env or {}), input=stdin, text=True, capture_output=True
        )
        if done.returncode not in (code if isinstance(code, tuple) else (code,)):
            sys.exit(f"{' '.join(argv)} exited with {done.returncode}\n{done.stdout}{done.stderr}")

    return run


def medians(rounds: int, **contenders: Callable[[], object]) -> dict[str, float]:
    """Seconds for each. They take turns, so that a change in the machine's load touches them all."""
    samples: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, contender in contenders.items():
            started = time.perf_counter()
            contender()
            samples[name].append(time.perf_counter() - started)
    return {name: statistics.median(seconds) for name, seconds in samples.items()}


def row(
    what: str, ours: float, theirs: float, target: float, *, unit: str = "s", at_least: bool = False
) -> None:
    ratio = ours / theirs
    met = ratio >= target if at_least else ratio <= target
    print(
        f"{what}: {ours:.3g} {unit} against {theirs:.3g} {unit} = {ratio:.2f}× "
        f"(target {'≥' if at_least else '≤'} {target}×, {'met' if met else 'MISSED'})",
        flush=True,
    )
