"""From what the user or the agent named to exactly one model. Another model never stands in for it.

The first of these that names a model decides: the settings, the wrapped agent's own model, pi's default, the
default of the agent's login, and the only provider that is set up. A key is preferred to a login. The logins
belong to the agents, which lie above this package, so the caller hands them in.
"""

import asyncio
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from goal_auditor.core.errors import AuditFault, ModelUnresolved
from goal_auditor.core.events import Emit, Event
from goal_auditor.core.text import one_line
from goal_auditor.models.faults import candidates
from goal_auditor.models.pi_files import pi_defaults
from goal_auditor.models.protocol import Login, Model, ModelChoice
from goal_auditor.models.providers import Provider, find_providers
from goal_auditor.models.ranking import fit_to_audit
from goal_auditor.models.served import ServedModel, offered_by

_NAME_ONE = "Set PI_GOAL_AUDITOR_MODEL, or `model` in goal-auditor.json, to provider/id."


async def resolve_model(
    wanted: ModelChoice,
    inherited: ModelChoice | None,
    *,
    agent_dir: Path | None,
    emit: Emit,
    logins: Mapping[str, Login] | None = None,
    agent: str | None = None,
    root: Path | None = None,
) -> Model:
    """`wanted` is from the settings, and `inherited` from the wrapped agent. Nothing in `root` is run."""
    providers = find_providers(agent_dir, emit, root)
    inherited = inherited or ModelChoice()
    moved = _follow_agent(providers, inherited, named=_names_one(wanted))
    resolver = _Resolver(providers, logins or {}, agent_dir, root, emit)
    level, login = wanted.thinking_level or inherited.thinking_level, resolver.login_of(agent)
    if _names_one(wanted):
        source, opening = "from the settings", resolver.named(replace(wanted, thinking_level=level))
    elif _names_one(inherited):
        source = f"the same as {agent or 'the agent'}"
        opening = resolver.inherited(replace(inherited, thinking_level=level), login, prefer_login=moved)
    elif (not login or agent == "pi") and _names_one(default := pi_defaults(agent_dir, emit)):
        default = replace(default, thinking_level=level or default.thinking_level)
        source, opening = "pi's default", resolver.inherited(default, resolver.login_of("pi"))
    elif login:
        source, opening = f"{agent}'s default", login.open(ModelChoice(thinking_level=level), agent_dir, root)
    else:
        source = "the first model of the only provider that is set up"
        opening = resolver.named(ModelChoice(resolver.only_provider(), thinking_level=level))
    model = await opening
    thinking = f", thinking {model.ref.thinking_level}" if model.ref.thinking_level else ""
    emit(Event("info", one_line(f"Auditor model: {model.ref}{thinking} ({source})", 400)))
    return model


def _names_one(choice: ModelChoice) -> bool:
    return bool(choice.provider or choice.model)


def _provider_name(name: str, providers: Mapping[str, Provider]) -> str:
    """The agents know Gemini's API as `google`."""
    return "gemini" if name == "google" and name not in providers else name


def _follow_agent(providers: dict[str, Provider], agents: ModelChoice, *, named: bool) -> bool:
    """Point the agent's provider at the agent's own address, and say whether that moved it.

    The key in the environment is then a gateway's, and neither it nor the code may go to the public API. Only
    a user who gave the auditor both a model and an address keeps that address.
    """
    provider = providers.get(_provider_name(agents.provider or "", providers))
    if provider is None or not agents.address or (named and not provider.at_default_address):
        return False
    providers[provider.name] = provider.at(agents.address)
    return providers[provider.name] is not provider


def _gemini_last(providers: list[Provider]) -> list[Provider]:
    """GEMINI_API_KEY is often set for other programs, so it makes no choice ambiguous."""
    return [provider for provider in providers if provider.name != "gemini"] or providers


def _split(choice: ModelChoice) -> ModelChoice:
    if choice.provider or not choice.model or "/" not in choice.model:
        return choice
    provider, _, model = choice.model.partition("/")
    if not (provider and model):
        raise ModelUnresolved(f"`{one_line(choice.model)}` is not a model's name. {_NAME_ONE}")
    return replace(choice, provider=provider, model=model)


@dataclass(frozen=True)
class _Resolver:
    providers: dict[str, Provider]
    logins: Mapping[str, Login]
    agent_dir: Path | None
    root: Path | None
    emit: Emit

    @property
    def available(self) -> list[Provider]:
        return [provider for provider in self.providers.values() if provider.available]

    def login_of(self, agent: str | None) -> Login | None:
        for login in self.logins.values():
            if login.agent == agent and login.available():
                return login
        return None

    async def named(self, choice: ModelChoice) -> Model:
        choice = _split(choice)
        if not choice.provider:
            provider = await self._owner_of(choice.model or "")
        elif _provider_name(choice.provider, self.providers) in self.providers:
            provider = self.providers[_provider_name(choice.provider, self.providers)]
        elif choice.provider in self.logins:
            return await self.logins[choice.provider].open(
                replace(choice, provider=None), self.agent_dir, self.root
            )
        else:
            raise ModelUnresolved(
                f"There is no provider `{one_line(choice.provider)}`. "
                f"Providers: {candidates([*self.providers, *self.logins], choice.provider)}. "
                f"{_NAME_ONE} Other servers go in pi's models.json."
            )
        if problem := provider.problem_with(choice.model):
            if provider.oauth and (pi := self.login_of("pi")):
                return await pi.open(replace(choice, provider=provider.name), self.agent_dir, self.root)
            raise ModelUnresolved(problem)
        model = choice.model or await self._first_of(provider)
        return ServedModel(provider, model, choice.thinking_level, self.emit)

    async def inherited(
        self, choice: ModelChoice, login: Login | None, *, prefer_login: bool = False
    ) -> Model:
        """An agent's model: with a key if there is one, else that same model through the agent's login.

        A gateway may want a token or headers that only the agent's settings hold, so there the login is first.
        """
        if login and prefer_login:
            with suppress(ModelUnresolved):
                return await login.open(choice, self.agent_dir, self.root)
        if login and not choice.model:
            return await login.open(choice, self.agent_dir, self.root)
        try:
            return await self.named(choice)
        except ModelUnresolved:
            if login is None:
                raise
        return await login.open(choice, self.agent_dir, self.root)

    def only_provider(self) -> str:
        names = [provider.name for provider in _gemini_last(self.available)]
        if len(names) == 1:
            return names[0]
        if names:
            raise ModelUnresolved(
                f"No model is chosen, and several providers are set up: {candidates(names)}. {_NAME_ONE}"
            )
        installed = [name for name, login in self.logins.items() if login.available()]
        by_login = f" `run` around {' or '.join(installed)} needs none of this: it uses the agent's login."
        raise ModelUnresolved(
            "No model is set up. Set ANTHROPIC_API_KEY, OPENAI_API_KEY or GEMINI_API_KEY; "
            "or set PI_GOAL_AUDITOR_PROVIDER to "
            f"one of {', '.join([*installed, 'ollama', 'lmstudio', 'llamacpp'])}; "
            f"or audit on evidence alone with --no-model.{by_login if installed else ''}"
        )

    async def _first_of(self, provider: Provider) -> str:
        if provider.models:
            return next(iter(provider.models))
        offered = await offered_by(provider)
        fit = fit_to_audit(offered, hosted=provider.hosted)
        if fit:
            return fit[0]
        if offered:
            raise ModelUnresolved(
                f"Provider `{provider.name}` lists only models that are small, tuned for another job or not for "
                f"text: {candidates(offered)}. None is taken unasked. {_NAME_ONE}"
            )
        raise ModelUnresolved(
            f"Provider `{provider.name}` lists no model. Load one, or name one. {_NAME_ONE}"
        )

    async def _owner_of(self, model: str) -> Provider:
        providers = [provider for provider in self.available if provider.problem_with(None) is None]
        offers = await asyncio.gather(*(self._offers(provider, model) for provider in providers))
        owners = [provider for provider, offered in zip(providers, offers, strict=True) if model in offered]
        owners = _gemini_last(owners)
        if len(owners) == 1:
            return owners[0]
        if owners:
            matches = candidates(f"{provider.name}/{model}" for provider in owners)
            raise ModelUnresolved(f"`{one_line(model)}` could be any of {matches}. {_NAME_ONE}")
        known = [f"{p.name}/{name}" for p, offered in zip(providers, offers, strict=True) for name in offered]
        raise ModelUnresolved(
            f"No available model is called `{one_line(model)}`. Available: {candidates(known, model)}. {_NAME_ONE}"
        )

    async def _offers(self, provider: Provider, model: str) -> Iterable[str]:
        try:
            return list(await offered_by(provider, model))
        except AuditFault as fault:
            self.emit(Event("warning", f"Could not list the models of `{provider.name}`. {fault}"))
            return list(provider.models)
