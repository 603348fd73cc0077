"""Keeps a provider's key out of the sandbox, under its own name or any other."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from goal_auditor.core.errors import UsageError
from goal_auditor.core.events import ignore
from goal_auditor.models.pi_files import pi_credentials, pi_providers
from goal_auditor.models.providers import BUILT_IN

# Those that only an agent reads.
_AGENT_KEYS = (
    "AWS_BEARER_TOKEN_BEDROCK",
    "ANTHROPIC_OAUTH_TOKEN",
    "AZURE_OPENAI_API_KEY",
    "CLAUDE_CODE_OAUTH_TOKEN",
    "CODEX_API_KEY",
    "DEEPSEEK_API_KEY",
    "GROQ_API_KEY",
    "MISTRAL_API_KEY",
    "OPENCODE_API_KEY",
    "OPENROUTER_API_KEY",
    "XAI_API_KEY",
)
# A shorter one is a stand-in, such as `ollama`, that other values may well hold.
_MIN_KEY_CHARS = 12


def refuse_provider_keys(variables: Mapping[str, str], agent_dir: Path | None) -> None:
    if not variables:
        return
    names, keys = _known_keys(agent_dir)
    for name, value in variables.items():
        if (value and name in names) or any(key in value for key in keys):
            raise UsageError(
                f"The variable {name} holds a provider's key, which the sandbox never gets. Leave it out. "
                'If the tests need it to be set, do that in the check, as in --check "NAME=unused pytest".'
            )


def _known_keys(agent_dir: Path | None) -> tuple[set[str], set[str]]:
    """The names of the variables that hold keys, and the keys that can be had without running a command."""
    names = set(_AGENT_KEYS)
    for built_in in BUILT_IN.values():
        names.update(built_in.key_variables)
    written = [provider.api_key for provider in pi_providers(agent_dir, ignore).values()]
    written += [credential.key for credential in pi_credentials(agent_dir, ignore).values()]
    keys = set()
    for text in filter(None, written):
        names.update(re.findall(r"\$\{?([A-Za-z_]\w*)", text))
        keys.add(text)
    keys.update(os.environ.get(name, "").strip() for name in names)
    return names, {key for key in keys if len(key) >= _MIN_KEY_CHARS}
