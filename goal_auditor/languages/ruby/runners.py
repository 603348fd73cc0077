"""RSpec and minitest. RUBYOPT loads one hook into every Ruby, and it waits for either to be defined."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

from goal_auditor.languages.results import HOOKS, Focus, Runner, logged_cases

_PRELUDE = f'export RUBYOPT="${{RUBYOPT-}} -r{HOOKS}/ruby/report.rb"'


def _narrow(focus: Focus, root: Path) -> Mapping[str, str]:
    return {"GOAL_AUDITOR_RUBY_FILES": "\n".join(str(root / file) for file in sorted(focus.files))}


def _runner(name: str, *, must_start: bool) -> Runner:
    return Runner(
        name,
        (_PRELUDE,),
        partial(logged_cases, name),
        narrow=_narrow,
        runs_whole_files=True,
        must_start=must_start,
        reports_families=False,
        is_named=lambda case, declared: True,
    )


RSPEC = _runner("rspec", must_start=True)
# The same commands start test-unit, which has no hook.
MINITEST = _runner("minitest", must_start=False)
