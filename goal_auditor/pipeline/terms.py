"""Who asked for an audit and how strict it was, so that it can later be told from the verdict of a run."""

import hashlib
from collections.abc import Iterable

from goal_auditor.core.report import Record
from goal_auditor.core.run import AuditOptions
from goal_auditor.core.text import well_formed
from goal_auditor.pipeline.context import AuditContext

STORED_AS = "terms"
"""By the id of an audit, or of a goal."""
_REQUIRE_ORDER = (None, "tests", "proofs", "contract")


class Terms(Record):
    by_agent: bool = False
    beside: str | None = None
    """Another goal of the project, which some host was working on at the time."""
    use_model: bool
    checks: frozenset[str]
    """Digests, as a command may hold a password. Empty if the checks were detected."""
    known_failures: frozenset[str] = frozenset()
    require: str | None = None
    min_confidence: float = 0
    second_opinion: bool = False
    environment: str | None = None
    """A digest of the sandbox's variables and services."""

    @classmethod
    def of_flags(cls, options: AuditOptions) -> "Terms":
        return cls(use_model=options.use_model, checks=_digests(options.checks), require=options.require)

    def weakness_beside(self, other: "Terms") -> str | None:
        """In what these terms ask for less than the other's."""
        if other.use_model and not self.use_model:
            return "no model"
        if not other.checks <= self.checks or (self.checks and not other.checks):
            return "other checks"
        if self.environment != other.environment:
            return "other variables or services"
        if not self.known_failures <= other.known_failures:
            return "more knownFailures"
        if _REQUIRE_ORDER.index(self.require) < _REQUIRE_ORDER.index(other.require):
            return "a lower --require"
        if other.use_model and self.min_confidence < other.min_confidence:
            return "a lower minConfidence"
        if other.use_model and other.second_opinion and not self.second_opinion:
            return "no second opinion"
        return None


def keep_terms(context: AuditContext, record_id: str, goal_id: str | None) -> None:
    terms = Terms(
        by_agent=context.by_agent,
        beside=_other_goal_at_work(context, goal_id),
        use_model=context.options.use_model,
        checks=_digests(context.evidence_options.checks),
        known_failures=_digests(context.evidence_options.known_failures),
        require=context.settings.require,
        min_confidence=context.settings.min_confidence,
        second_opinion=context.settings.verifier is not None,
        environment=context.environment_digest,
    )
    context.store.put(STORED_AS, record_id, terms)


def _other_goal_at_work(context: AuditContext, goal_id: str | None) -> str | None:
    for goal in context.store.goals(root=context.root, unfinished=True):
        if goal.id != goal_id:
            with context.store.owning(goal.id) as has_no_host:
                if not has_no_host:
                    return goal.id
    return None


def _digests(texts: Iterable[str]) -> frozenset[str]:
    return frozenset(hashlib.sha256(well_formed(text).encode()).hexdigest() for text in texts)
