"""A private network namespace, from which only the test's own servers can be reached.

Run as a script, this file is the process that holds the namespace open.
"""

import fcntl
import os
import select
import socket
import struct
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

SIOCSIFFLAGS, IFF_UP = 0x8914, 0x1


class PrivateNetwork:
    def __init__(self, home=None):
        """A process with this HOME counts as inside, even in a network of its own, as in Codex's sandbox."""
        self._variable = f"HOME={home}".encode()

    def __enter__(self):
        as_user = os.geteuid() != 0
        self._channel, theirs = socket.socketpair()
        self._listeners = []
        with theirs:
            unshare = ["unshare", "--net", *["--map-root-user"] * as_user]
            self._holder = subprocess.Popen([*unshare, sys.executable, "-I", "-S", __file__], stdin=theirs)
        assert self._channel.recv(1), "no network namespace could be made"
        self._name = os.readlink(f"/proc/{self._holder.pid}/ns/net")
        assert self._name != os.readlink("/proc/self/ns/net")
        user = ["--user", "--preserve-credentials"] * as_user
        self.enter = ["nsenter", "--target", str(self._holder.pid), "--net", *user]
        """Put these words before a command to run it inside."""
        return self

    def __exit__(self, *error):
        for listener in self._listeners:
            listener.shutdown(socket.SHUT_RDWR)
        self._channel.close()
        self._holder.wait()

    def admit(self, port):
        """Make a loopback server of the test's answer inside, on the same port."""
        self._channel.send(struct.pack("H", port))
        _, (descriptor,), _, _ = socket.recv_fds(self._channel, 1, 1)
        listener = socket.socket(fileno=descriptor)
        self._listeners.append(listener)
        threading.Thread(target=_accept, args=(listener, port), daemon=True).start()

    def processes(self):
        """The command line of each live process inside, by its id."""
        found = {}
        for entry in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if int(entry.name) != self._holder.pid and self._holds(entry):
                    found[int(entry.name)] = (entry / "cmdline").read_bytes().replace(b"\0", b" ").decode()
        return found

    def _holds(self, entry):
        if os.readlink(entry / "ns/net") == self._name:
            return True
        return self._variable in (entry / "environ").read_bytes().split(b"\0")


def _accept(listener, port):
    with listener, suppress(OSError):
        while True:
            threading.Thread(target=_forward, args=(listener.accept()[0], port), daemon=True).start()


def _forward(inside, port):
    with inside, suppress(OSError), socket.create_connection(("127.0.0.1", port)) as outside:
        while True:
            for source in select.select([inside, outside], [], [])[0]:
                if not (data := source.recv(65536)):
                    return
                (outside if source is inside else inside).sendall(data)


def _hold():
    with socket.socket() as control:
        fcntl.ioctl(control, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    channel = socket.socket(fileno=0)
    channel.send(b".")
    while port := channel.recv(2):
        with socket.create_server(("127.0.0.1", *struct.unpack("H", port))) as listener:
            socket.send_fds(channel, [b"."], [listener.fileno()])


if __name__ == "__main__":
    _hold()
