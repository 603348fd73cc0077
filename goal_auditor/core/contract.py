"""A contract: what "done" means, as checks that were written without sight of the work."""

from typing import Literal

from pydantic import ConfigDict

from goal_auditor.core.proofs import ProofRequest
from goal_auditor.core.report import ProofRun, Record, Text, Usage
from goal_auditor.core.tree import Content, Edits, Mode


class ContractCheck(ProofRequest):
    quote: Text | None = None
    """The part of the goal's text that it tests."""
    before: ProofRun | None = None
    """Its run on the baseline, if the check was tried there when it was written."""


class HiddenFile(Record):
    """A file that is laid over the project for the contract's checks alone."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    path: str
    data: bytes
    mode: Mode = "file"


class Contract(Record):
    goal: Text = ""
    origin: Literal["contract", "user"]
    """`contract` if a model wrote it unseen, so that a check may be wrong. `user` if it came from a file."""
    checks: tuple[ContractCheck, ...] = ()
    files: tuple[HiddenFile, ...] = ()
    sources: tuple[Text, ...] = ()
    """The user's file and its folder of hidden files, where they lie outside the project."""
    remarks: Text = ""
    """What its writer said at the end: where the goal is ambiguous, and what no check covers."""
    problem: Text | None = None
    """Why the writing stopped early, if it did."""
    usage: Usage = Usage()

    @property
    def edits(self) -> Edits:
        return {file.path: Content(file.data, file.mode) for file in self.files}
