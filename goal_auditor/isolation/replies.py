"""Reads one reply from the runner in bounded memory."""

import secrets


class Reply:
    """Output up to the line `TOKEN STATUS`. Of a long output, the start and the end are kept."""

    def __init__(self, limit: int) -> None:
        self.token = secrets.token_hex(16)
        self.status: int | None = None
        self.dropped = 0
        self._head_limit, self._tail_limit = limit // 2, limit - limit // 2
        self._head, self._tail = bytearray(), bytearray()
        self._undecided = b""

    def feed(self, chunk: bytes) -> None:
        if self.status is not None:
            return
        output, token, rest = (self._undecided + chunk).partition(self.token.encode())
        if token:
            self._keep(output)
            self._undecided = token + rest[:8]
            status, newline, _ = rest[:8].partition(b"\n")
            if newline and status.strip().isdigit():
                self.status, self._undecided = int(status), b""
        else:
            # The token may be split between two chunks.
            self._keep(output[: -len(self.token)])
            self._undecided = output[-len(self.token) :]

    def take(self) -> bytes:
        """The output so far, which is then forgotten."""
        data = bytes(self._head + self._tail)
        self._head.clear()
        self._tail.clear()
        return data

    def text(self) -> str:
        self._keep(self._undecided.partition(self.token.encode())[0])
        self._undecided = b""
        mark = f"\n[… {self.dropped} bytes of output cut …]\n".encode() if self.dropped else b""
        return (self._head + mark + self._tail).decode("utf-8", "replace")

    def _keep(self, data: bytes) -> None:
        room = self._head_limit - len(self._head)
        self._head += data[:room]
        self._tail += data[room:]
        if (excess := len(self._tail) - self._tail_limit) > 0:
            del self._tail[:excess]
            self.dropped += excess
