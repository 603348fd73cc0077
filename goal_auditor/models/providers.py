"""The providers that can be reached over HTTP: the built-in ones, and pi's laid over them.

Finding them reads only pi's files and the environment: no server is asked and no key's command is run. A
provider that cannot be used is still listed, with its `problem`, so that choosing it gives a message that
names the fix.
"""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from goal_auditor.core.events import Emit
from goal_auditor.models.credentials import Credentials
from goal_auditor.models.pi_files import PiCredential, PiProvider, pi_credentials, pi_providers
from goal_auditor.models.spec import APIS, CHAT, MESSAGES, RESPONSES, ModelSpec


class BuiltIn(NamedTuple):
    api: str
    url: str
    url_variable: str
    key_variables: tuple[str, ...]
    hosted: bool = False
    thinking_format: str = "openai"


_GEMINI_CHAT = "/v1beta/openai"

BUILT_IN = {
    "anthropic": BuiltIn(
        MESSAGES,
        "https://api.anthropic.com",
        "ANTHROPIC_BASE_URL",
        ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
        hosted=True,
    ),
    "openai": BuiltIn(
        RESPONSES, "https://api.openai.com/v1", "OPENAI_BASE_URL", ("OPENAI_API_KEY",), hosted=True
    ),
    "gemini": BuiltIn(
        CHAT,
        f"https://generativelanguage.googleapis.com{_GEMINI_CHAT}",
        "GOOGLE_GEMINI_BASE_URL",
        ("GEMINI_API_KEY",),
        hosted=True,
    ),
    "lmstudio": BuiltIn(CHAT, "http://127.0.0.1:1234/v1", "LMSTUDIO_BASE_URL", ("LMSTUDIO_API_KEY",)),
    "ollama": BuiltIn(CHAT, "http://127.0.0.1:11434/v1", "OLLAMA_HOST", ("OLLAMA_API_KEY",)),
    "llamacpp": BuiltIn(
        CHAT,
        "http://127.0.0.1:8080/v1",
        "LLAMA_BASE_URL",
        ("LLAMA_API_KEY",),
        thinking_format="qwen-chat-template",
    ),
}

# With one of these, Anthropic's SDK finds its own credentials.
_ANTHROPIC_IDENTITY = ("ANTHROPIC_PROFILE", "ANTHROPIC_FEDERATION_RULE_ID")


@dataclass(frozen=True)
class Provider:
    name: str
    defaults: ModelSpec
    """What holds for each of its models."""
    credentials: Credentials
    key: str | None = field(default=None, repr=False)
    models: Mapping[str, ModelSpec] = field(default_factory=dict)
    """Those that the user declared."""
    overrides: Mapping[str, ModelSpec] = field(default_factory=dict)
    problem: str | None = None
    """Why it cannot be used, and the fix."""
    oauth: bool = False
    """pi is logged in to it."""
    set_up: bool = True
    """False for a local server that the user never mentioned: anything might be listening on its port."""

    @property
    def available(self) -> bool:
        return self.set_up and self.problem is None

    @property
    def hosted(self) -> bool:
        return self.name in BUILT_IN and BUILT_IN[self.name].hosted

    @property
    def at_default_address(self) -> bool:
        return self.name in BUILT_IN and self.defaults.base_url == BUILT_IN[self.name].url

    def at(self, address: str) -> "Provider":
        """The same provider, at an address as an agent's settings give it."""
        address = address.strip().rstrip("/")
        if self.name == "gemini":
            address = _gemini_url(address)
        elif self.defaults.api == MESSAGES:
            address = address.removesuffix("/v1")
        if address == (self.defaults.base_url or "").rstrip("/"):
            return self
        return replace(self, defaults=ModelSpec(base_url=address).over(self.defaults))

    def spec(self, model: str) -> ModelSpec:
        own = self.models.get(model, ModelSpec(id=model)).over(self.defaults)
        return self.overrides.get(model, ModelSpec()).over(own).model_copy(update={"id": model})

    def problem_with(self, model: str | None) -> str | None:
        """What keeps this model, or with None the provider's first, from being reached."""
        spec = self.spec(model or next(iter(self.models), ""))
        if self.problem is None and not (spec.api and spec.base_url):
            return f"Provider `{self.name}` needs a `baseUrl` and an `api` in pi's models.json."
        if self.problem is None and spec.api not in APIS:
            return (
                f"Provider `{self.name}` uses the API `{spec.api}`, which only pi speaks. "
                f"Set `provider` to `pi`, or use one of {', '.join(APIS)}."
            )
        return self.problem


def find_providers(agent_dir: Path | None, emit: Emit, root: Path | None = None) -> dict[str, Provider]:
    declared, stored = pi_providers(agent_dir, emit), pi_credentials(agent_dir, emit)
    return {
        name: _provider(name, declared.get(name), stored.get(name, PiCredential()), agent_dir, root)
        for name in {**BUILT_IN, **declared}
    }


def _provider(
    name: str, declared: PiProvider | None, stored: PiCredential, agent_dir: Path | None, root: Path | None
) -> Provider:
    built_in, entry = BUILT_IN.get(name), declared or PiProvider()
    if name == "gemini" and entry.base_url:
        built_in = None  # A server of the user's own by that name, which may need no key.
    defaults = ModelSpec(api=entry.api, base_url=entry.base_url, headers=entry.headers, compat=entry.compat)
    variables = built_in.key_variables if built_in else ()
    key = stored.key or entry.api_key or next((f"${v}" for v in variables if _variable(v)), None)
    credentials = Credentials(name, stored.env, agent_dir, root)
    oauth = stored.type == "oauth" or entry.oauth is not None
    identity = name == "anthropic" and any(map(_variable, _ANTHROPIC_IDENTITY))
    problem = None
    if key and (unset := credentials.unset(key)):
        problem = f"The key of provider `{name}` comes from ${unset[0]}, which is not set. Set it."
    elif not key and oauth:
        problem = (
            f"Only pi can use its login to `{name}`. Give that provider a key, or set `provider` to `pi`."
        )
    elif built_in and built_in.hosted and not (key or identity or entry.headers):
        problem = f"Provider `{name}` has no key. Set {variables[0]}."
    return Provider(
        name,
        defaults.over(_built_in_defaults(built_in)) if built_in else defaults,
        credentials,
        key,
        {model.id: _as_pi_reads(model) for model in entry.models if model.id},
        entry.model_overrides,
        problem,
        oauth,
        set_up=bool(built_in is None or built_in.hosted or declared or _variable(built_in.url_variable)),
    )


def _as_pi_reads(model: ModelSpec) -> ModelSpec:
    """In pi, a declared model thinks only if it says so, and has the top two levels only if it maps them."""
    return model.over(ModelSpec(reasoning=False, thinking_level_map={"xhigh": None, "max": None}))


def _built_in_defaults(built_in: BuiltIn) -> ModelSpec:
    url = _variable(built_in.url_variable)
    if url and not built_in.hosted:
        url = _local_url(url, built_in.url)
    elif url and built_in is BUILT_IN["gemini"]:
        url = _gemini_url(url)
    return ModelSpec(
        api=built_in.api, base_url=url or built_in.url, compat={"thinkingFormat": built_in.thinking_format}
    )


def _gemini_url(address: str) -> str:
    """Google's own programs are given the server alone. We speak to the part of it that copies OpenAI's API."""
    return address.rstrip("/").removesuffix("/openai").removesuffix("/v1beta") + _GEMINI_CHAT


def _local_url(address: str, default: str) -> str:
    """People write a local server as `host`, `host:port` or a URL, with or without `/v1`."""
    address = address.rstrip("/")
    if "://" not in address:
        host, slash, path = address.partition("/")
        port = "" if host.rpartition(":")[2].isdigit() else f":{urlsplit(default).port}"
        address = f"http://{'127.0.0.1' * host.startswith(':')}{host}{port}{slash}{path}"
    return address if address.endswith("/v1") else f"{address}/v1"


def _variable(name: str) -> str:
    return os.environ.get(name, "").strip()
