"""Other people's programs on the host: how to talk to one, and how to be sure that it has ended."""

from goal_auditor.system.channel import Channel, Message, json_object, talking_to
from goal_auditor.system.rpc import Refused, Rpc
from goal_auditor.system.tree import KEEPER, ProgramFailed

__all__ = ["KEEPER", "Channel", "Message", "ProgramFailed", "Refused", "Rpc", "json_object", "talking_to"]
