"""JSON-RPC over a channel, one request at a time, so that messages are handled in the order they came."""

import itertools
from collections.abc import Callable

from goal_auditor.core.text import one_line
from goal_auditor.system.channel import Channel, Message
from goal_auditor.system.tree import ProgramFailed

METHOD_NOT_FOUND = -32601

Handler = Callable[[str, Message], Message | None]
"""Gets the method and parameters of each message from the program. For a request, None refuses it."""


class Refused(ProgramFailed):
    """The program answered with an error."""

    def __init__(self, message: str, code: object = None) -> None:
        super().__init__(message)
        self.code = code


class Rpc:
    def __init__(self, channel: Channel) -> None:
        self.channel = channel
        self._ids = itertools.count(1)

    def request(self, method: str, params: Message) -> int:
        number = next(self._ids)
        self.channel.send({"jsonrpc": "2.0", "id": number, "method": method, "params": params})
        return number

    def respond(self, number: object, result: Message | None) -> None:
        refusal = {"error": {"code": METHOD_NOT_FOUND, "message": "goal-auditor does not offer this."}}
        self.channel.send(
            {"jsonrpc": "2.0", "id": number, **(refusal if result is None else {"result": result})}
        )

    async def call(self, method: str, params: Message, handler: Handler | None = None) -> Message:
        number = self.request(method, params)
        while True:
            match message := await self.channel.receive():
                case {"method": str(asked)}:
                    answer = handler(asked, _object(message.get("params"))) if handler else None
                    if "id" in message:
                        self.respond(message["id"], answer)
                case {"id": answered, "error": dict(error)} if answered == number:
                    raise Refused(f"{self.channel.name}: {_explanation(error)}", error.get("code"))
                case {"id": answered} if answered == number:
                    return _object(message.get("result"))


def _object(value: object) -> Message:
    return value if isinstance(value, dict) else {}


def _explanation(error: Message) -> str:
    details = _object(error.get("data")).get("details")
    return one_line(" ".join(str(part) for part in (error.get("message"), details) if part), 1000)
