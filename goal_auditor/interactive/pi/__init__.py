"""pi's installed extension, and the calls that only it may make to its host."""

from goal_auditor.host.caller import Handler
from goal_auditor.host.server import Server
from goal_auditor.interactive.pi import goal, verify
from goal_auditor.interactive.session import Session


def handlers(session: Session, server: Server) -> dict[str, Handler]:
    return {**goal.handlers(session), **verify.handlers(session, server)}
