"""Contracts: checks that say what "done" means, written by a model that cannot see the work, or by the user."""

from goal_auditor.contract.file import contract_from_report, contract_text, read_contract
from goal_auditor.contract.writer import write_contract

__all__ = ["contract_from_report", "contract_text", "read_contract", "write_contract"]
