"""An SDK client for one provider: built off the event loop, with every failure explained."""

import asyncio
import importlib
import ipaddress
import os
import threading
from collections.abc import AsyncIterator, Awaitable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import TypeVar
from urllib.parse import parse_qsl, unquote, urlsplit

from goal_auditor.core.errors import GoalAuditorError, ModelUnresolved
from goal_auditor.models.apis import Address, Api
from goal_auditor.models.faults import explain
from goal_auditor.models.providers import BUILT_IN, Provider
from goal_auditor.models.spec import MESSAGES, ModelSpec

_T = TypeVar("_T")

# Two threads that import one package can deadlock on its inner cycles.
_IMPORTING = threading.Lock()


@dataclass(frozen=True)
class Connection:
    api: Api
    server: str
    """How messages name it."""
    address: Address
    secrets: tuple[str, ...] = field(repr=False)

    async def call(self, request: Awaitable[_T]) -> _T:
        try:
            return await request
        except GoalAuditorError:
            raise
        except Exception as error:
            # Any error at all, since a server can send anything. The original may quote a key.
            raise explain(error, self.server, self.secrets, local=self.address.local) from None


def load(api: str | None) -> type[Api]:
    """Import the SDK for this API, and the price list. It takes seconds, so call it in a thread."""
    with _IMPORTING:
        importlib.import_module("genai_prices.data")
        if api == MESSAGES:
            from goal_auditor.models.apis.anthropic_client import AnthropicClient

            return AnthropicClient
        from goal_auditor.models.apis.openai_client import OpenAIClient

        return OpenAIClient


@asynccontextmanager
async def connect(provider: Provider, spec: ModelSpec) -> AsyncIterator[Connection]:
    address = await _address(provider, spec)
    url = urlsplit(address.url)
    server = f"{provider.name} ({url.netloc.rpartition('@')[2]})"
    secrets = _secrets(address, urlsplit(spec.base_url or "").password)
    try:
        api = await asyncio.to_thread(lambda: load(spec.api)(address))
    except Exception as error:
        raise explain(error, server, secrets, local=address.local) from None
    try:
        yield Connection(api, server, address, secrets)
    finally:
        await api.close()


async def _address(provider: Provider, spec: ModelSpec) -> Address:
    try:
        url = urlsplit(spec.base_url or "")
        valid = url.scheme in ("http", "https") and url.hostname and url.port != 0
    except ValueError:
        valid = False
    if not valid:
        built_in = BUILT_IN.get(provider.name)
        where = f"{built_in.url_variable}, or " if built_in else ""
        raise ModelUnresolved(
            f"The address of provider `{provider.name}` is not an http:// or https:// URL. "
            f"Fix {where}its `baseUrl` in pi's models.json."
        )
    resolve = provider.credentials.resolve
    return Address(
        provider.name,
        url._replace(query="", fragment="").geturl(),
        await resolve(provider.key, "key") if provider.key else None,
        {name: await resolve(value, f"header {name}") for name, value in spec.headers.items()},
        dict(parse_qsl(url.query)),
        _on_this_machine(url.hostname or ""),
    )


def _on_this_machine(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
    return address.is_loopback or address.is_unspecified


def _secrets(address: Address, password: str | None) -> tuple[str, ...]:
    custom = "\n".join(os.environ.get(f"{sdk}_CUSTOM_HEADERS", "") for sdk in ("ANTHROPIC", "OPENAI"))
    headers = [*address.headers.values(), *(line.partition(":")[2] for line in custom.splitlines())]
    # The last word of a header is the token in `Bearer token`.
    tokens = [value.split()[-1] for value in headers if value.strip()]
    return tuple(
        filter(None, [address.key, password, unquote(password or ""), *tokens, *address.query.values()])
    )
