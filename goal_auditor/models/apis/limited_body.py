"""Bounds what is read from a server, since an SDK holds a whole event or error before we can measure it."""

from collections.abc import AsyncIterator

from httpx2 import AsyncByteStream, Response

from goal_auditor.models.protocol import reply_too_long

MAX_BODY_BYTES = 64 * 2**20
"""A stream spends a few hundred bytes on each token."""


class _LimitedStream(AsyncByteStream):
    def __init__(self, stream: AsyncByteStream) -> None:
        self._stream = stream

    async def __aiter__(self) -> AsyncIterator[bytes]:
        total = 0
        async for chunk in self._stream:
            total += len(chunk)
            if total > MAX_BODY_BYTES:
                raise reply_too_long(f"{MAX_BODY_BYTES // 2**20} MiB")
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()


async def limit_body(response: Response) -> None:
    assert isinstance(response.stream, AsyncByteStream), "the client is asynchronous"
    response.stream = _LimitedStream(response.stream)
