"""The context that Ollama really gives a model.

Ollama runs a model with a window of its own choosing, by default as small as 4,096 tokens. When a
conversation outgrows that, it drops the oldest messages without an error, and the first to go is the one with
the goal. Its listing does not give the window. Only `/api/ps` does, and only for a model that is loaded.
"""

from typing import Any
from urllib.parse import urlsplit

from goal_auditor.core.errors import ModelUnresolved
from goal_auditor.models.apis import CONNECT_SECONDS, Address
from goal_auditor.models.connection import Connection
from goal_auditor.models.spec import ModelSpec

PORT = 11434
MIN_WINDOW = 16384
"""Room for the instructions, a short briefing and one whole tool output."""
LOADING_SECONDS = 600.0


def is_ollama(address: Address) -> bool:
    """It also speaks Anthropic's and OpenAI's formats, so it may stand behind any provider's name."""
    return "ollama" in address.provider.lower() or urlsplit(address.url).port == PORT


async def with_real_window(connection: Connection, spec: ModelSpec) -> ModelSpec:
    """Raises `ModelUnresolved` if the window is too small for an audit."""
    window = await connection.call(_window(connection.address, spec.id)) or spec.context_window
    if window is None:
        # A model that Ollama's cloud runs, or a proxy that passes on only the chat.
        return spec.model_copy(update={"drops_old_messages": True})
    if window < MIN_WINDOW:
        raise ModelUnresolved(
            f"Ollama gives `{spec.id}` a context of {window:,} tokens, and silently drops what does not fit. "
            f"An audit needs {MIN_WINDOW:,} at least. Start it as `OLLAMA_CONTEXT_LENGTH=32768 ollama serve`, "
            "or give the model `PARAMETER num_ctx 32768`. If the model was trained for less, choose another."
        )
    window = min(window, spec.context_window or window)
    return spec.model_copy(update={"drops_old_messages": True, "context_window": window})


async def _window(address: Address, model: str) -> int | None:
    import httpx2

    headers = dict(address.headers)
    if address.key:
        headers.setdefault("Authorization", f"Bearer {address.key}")
    async with httpx2.AsyncClient(
        base_url=address.url.rstrip("/").removesuffix("/v1"),
        headers=headers,
        timeout=httpx2.Timeout(LOADING_SECONDS, connect=CONNECT_SECONDS),
        **address.http_options(),
    ) as client:
        # With no prompt this only loads the model, and with the window that our own requests will get.
        await client.post("/api/generate", json={"model": model})
        answer = await client.get("/api/ps")
    if not answer.is_success:
        return None
    loaded: list[dict[str, Any]] = answer.json().get("models") or []
    for record in loaded:
        if str(record.get("name")).lower() in (model.lower(), f"{model.lower()}:latest"):
            return int(record.get("context_length") or 0) or None
    return None
