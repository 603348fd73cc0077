"""The model that judges a claim. It talks from the host, and its tools run in the sandbox."""

from goal_auditor.auditor.briefing import DATA_RULE
from goal_auditor.auditor.loop import Assignment, Investigation, investigate
from goal_auditor.auditor.opinions import consult, second_opinion
from goal_auditor.auditor.proving import Prover
from goal_auditor.auditor.tools import TOOL_NAMES, OfferedTool, ToolOutput
from goal_auditor.models.fencing import as_data

__all__ = [
    "DATA_RULE",
    "TOOL_NAMES",
    "Assignment",
    "Investigation",
    "OfferedTool",
    "Prover",
    "ToolOutput",
    "as_data",
    "consult",
    "investigate",
    "second_opinion",
]
