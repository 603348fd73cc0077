"""The servers, variables and mounts to propose for what a check lacks.

A failure shows only the first thing that is missing. To spare the user a round for each, one missing server or
variable brings along the Compose file's other servers, and those of the example's variables that the code
cannot do without. Host names and ports are rewritten for a box, where every server is on the loopback.
"""

import os
import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from goal_auditor.core.errors import UsageError
from goal_auditor.core.services import BUILT_IN_SERVICES
from goal_auditor.core.text import one_line
from goal_auditor.core.tree import Tree
from goal_auditor.evidence.checks.hints import SERVERS, ComposeService, Server, read_hints
from goal_auditor.evidence.checks.lacks import Lack
from goal_auditor.evidence.checks.skips import users_variables
from goal_auditor.languages import syntax_of
from goal_auditor.languages.results import Case
from goal_auditor.models.keys import refuse_provider_keys
from goal_auditor.pipeline.context import AuditContext
from goal_auditor.settings import agent_dir
from goal_auditor.settings.variables import check_name, check_value

PLACEHOLDER = "change-me"

_NAME = re.compile(r"\b[A-Z][A-Z0-9_]+\b")
_WITH_DEFAULT = re.compile(r"""\b([A-Z][A-Z0-9_]+)(?:['"], *(?!cast)|['"]?[\])]? *(?:\|\||\?\?|or ))""")
_MODES = ("NODE_ENV", "RAILS_ENV", "APP_ENV", "DEBUG", "CI")
"""An example sets these for development, and a test runner for itself."""
_URLS = {"DATABASE_URL": "postgres", "REDIS_URL": "redis"}
"""The variables that a built-in service sets by itself."""


class Provisions:
    def __init__(self, tree: Tree, context: AuditContext) -> None:
        self._tree = tree
        self._context = context
        self._hints = read_hints(tree)
        self._examples = self._hints.container_env | self._hints.variables
        self._advice: list[str] = []

    def advice(self) -> str:
        """What the last `cure_for` leaves to the user."""
        return " ".join(dict.fromkeys([*self._advice, *self._hints.notes[:3]]))

    def is_wanted(self, lack: Lack) -> bool:
        """Whether more than the failure itself says that the project is meant to have it."""
        return lack.kind != "variable" or lack.name in self._examples or lack.name in os.environ

    def awaited_by(self, skipped: Sequence[Case]) -> list[Lack]:
        """The variables of the user's or the example's that these skips name."""
        names = set()
        for case in skipped:
            names.update(_NAME.findall(case.message))
        wanted = {*users_variables(set(names)), *names.intersection(self._examples)}
        given = {service.name for service in self._context.services}
        lacks = []
        for name in sorted(wanted - set(self._context.variables.values)):
            if _URLS.get(name) not in given:
                lacks.append(Lack("variable", name, ""))
        return lacks

    def cure_for(self, lacks: Sequence[Lack]) -> dict[str, Any]:
        cure: dict[str, Any] = {"services": {}, "env": {}, "passEnv": [], "mounts": []}
        servers = {lack.name for lack in lacks if lack.kind == "service"}
        if any(lack.stops_a_check for lack in lacks):
            lacked = [lack.name for lack in lacks if lack.kind == "variable"]
            for name in dict.fromkeys([*lacked, *self._needed_examples()]):
                servers |= self._add_variable(name, cure)
            for service in self._hints.services:
                if service.server.name in BUILT_IN_SERVICES:
                    servers.add(service.server.name)
        given = {service.name for service in self._context.services}
        for server in SERVERS:
            if server.name in servers - given:
                self._add_service(server, cure)
        if not self._context.options.untrusted:
            cure["mounts"] = [lack.name for lack in lacks if lack.kind == "mount"]
        if not any(cure.values()) and servers:
            self._advice.append("Set the variable by which the project finds that server to 127.0.0.1.")
        return {key: value for key, value in cure.items() if value}

    def _needed_examples(self) -> list[str]:
        """Those that the code reads with no default, or that lead to one of the project's servers."""
        needed = []
        for name, value in self._examples.items():
            if name in (*_MODES, *self._context.variables.values) or name not in self._read_by_code:
                continue
            if not self._read_by_code[name] or self._on_loopback(value) != value:
                needed.append(name)
        return needed

    @cached_property
    def _read_by_code(self) -> dict[str, bool]:
        """For each of the example's names that the code mentions, whether it has a default somewhere."""
        read: dict[str, bool] = {}
        for path in self._tree.entries if self._examples else ():
            text = ""
            if syntax_of(path) or path.endswith((".prisma", "database.yml", ".properties")):
                text = self._tree.text(path) or ""
            for name in self._examples.keys() & _NAME.findall(text):
                read[name] = read.get(name, False) or name in _WITH_DEFAULT.findall(text)
        return read

    def _add_variable(self, name: str, cure: dict[str, Any]) -> set[str]:
        """Returns the servers that it leads to."""
        example = self._on_loopback(self._examples.get(name, ""))
        if not self._may_be_given(name, example):
            self._advice.append(f"A box cannot be given {name}. Set it in the check's own command.")
            return set()
        scheme = re.match(r"([\w+]+)://", example or os.environ.get(name, ""))
        servers = {server.name for server in SERVERS if scheme and re.search(server.words, scheme[1])}
        if not scheme and not example and name in _URLS:
            servers = {_URLS[name]}
        if servers & set(BUILT_IN_SERVICES) and not re.search(r"[/@](?:localhost|127\.0\.0\.1)\b", example):
            # The user's own value leads to a server that a box cannot reach.
            if name not in _URLS:
                cure["env"][name] = _local_url(min(servers))
        elif example:
            cure["env"][name] = example
        elif name in os.environ and not self._context.options.untrusted:
            cure["passEnv"].append(name)
        else:
            cure["env"][name] = PLACEHOLDER
            self._advice.append(
                f"No example gives a value for {name}. Replace `{PLACEHOLDER}` if it matters."
            )
        return servers

    def _may_be_given(self, name: str, value: str) -> bool:
        try:
            check_value(check_name(name, ""), value)
            refuse_provider_keys({name: value or PLACEHOLDER}, agent_dir(self._context.root))
        except UsageError:
            return False
        return True

    def _on_loopback(self, value: str) -> str:
        for service in self._hints.services:
            host = re.escape(service.name)
            value = re.sub(
                rf"(?<=[/@]){host}(?=:\d|/|$)(?![^/]*@)|^{host}(?=:\d+$)", "127.0.0.1", value, count=1
            )
            if service.published_port:
                here = r"(localhost|127\.0\.0\.1)"
                value = re.sub(rf"{here}:{service.published_port}\b", rf"\1:{service.server.port}", value)
        return value

    def _add_service(self, server: Server, cure: dict[str, Any]) -> None:
        composed = [service for service in self._hints.services if service.server == server]
        if not composed:
            if server.name in BUILT_IN_SERVICES:
                cure["services"][server.name] = {}
            else:
                self._advice.append(
                    f"Add {server.title} to `services`, with its `image` and a `ready` command."
                )
            return
        service = composed[0]
        entry: dict[str, Any] = {}
        if server.name not in BUILT_IN_SERVICES:
            entry = {"image": service.image, "ready": server.ready}
        elif re.search("postgis|pgvector|timescale|redis-stack", service.image):
            entry = {"image": service.image}  # for its extensions
        env = {}
        for name, value in service.env.items():
            if self._may_be_given(name, value) and (entry or name.startswith("POSTGRES_")):
                env[name] = value
        if env:
            entry["env"] = env
        cure["services"][server.name] = entry
        self._add_addresses(service, cure)
        self._advice.append(f"The Compose file's `{one_line(service.name)}` is {server.title}.")

    def _add_addresses(self, service: ComposeService, cure: dict[str, Any]) -> None:
        """For a project that takes a server's host and port from variables of their own."""
        for name, value in self._examples.items():
            if name in self._context.variables.values or name not in self._read_by_code:
                continue
            if value == service.name and "HOST" in name:
                cure["env"][name] = "127.0.0.1"
            elif value == service.published_port and "PORT" in name:
                cure["env"][name] = str(service.server.port)


def _local_url(server: str) -> str:
    if server == "redis":
        return "redis://127.0.0.1:6379/0"
    return "postgresql://postgres:postgres@127.0.0.1:5432/postgres"
