# mypy: ignore-errors
"""The log of one test run. Its functions are bound early, since tests patch `os` and `json`."""

import os
from json import dumps, loads
from os import write


class Log:
    def __init__(self, runner, folder):
        self.fd = os.open(f"{folder}/{runner}.{os.getpid()}", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        focus = loads(os.environ.get("GOAL_AUDITOR_FOCUS", "null"))
        self.files = focus and set(focus["files"])
        self.names = focus and focus["names"]

    @classmethod
    def claim(cls, runner):
        """Only the outermost runner gets a log: a run that a test starts is that test's business."""
        folder = os.environ.pop("GOAL_AUDITOR_LOGS", None)
        return folder and cls(runner, folder)

    def finish(self):
        write(self.fd, b'{"finished": true}\n')

    def wants(self, test):
        if self.files is not None and test["file"] not in self.files:
            return False
        return self.names is None or test["name"] in ("", *self.names) or test["title"] in self.names

    def record(self, test, outcome, message="", trace="", **more):
        entry = dict(test, outcome=outcome, message=message[:2000], trace=trace[-8000:], **more)
        write(self.fd, dumps(entry).encode() + b"\n")
