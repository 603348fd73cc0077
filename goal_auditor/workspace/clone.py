"""Cloning a stranger's repository without running any of it."""

import os
import re
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path

from goal_auditor.core.errors import UsageError
from goal_auditor.core.text import one_line
from goal_auditor.workspace import limits
from goal_auditor.workspace.gitconfig import without_credentials
from goal_auditor.workspace.program import NO_USER_CONFIG, find_git, search_path

_URL = re.compile(r"(https?|ssh|git|file)://(?!-)[^\x00-\x1f]+|\w[\w.-]*@\w[\w.-]*:(?![-:])[^\x00-\x1f]+")
_REVISION = re.compile(r"[^-+^:\s\0][^:*\s\0]*")
_TIMEOUT_S = 1800
# The variables that say how to reach a server. The other GIT_ ones could redirect the clone.
_CONNECTION = ("GIT_SSH", "GIT_SSL", "GIT_ASKPASS", "GIT_CONFIG_", "GIT_HTTP", "GIT_EXEC_PATH")
_NOTHING_RUNS = ("-c", f"core.hooksPath={os.devnull}", "-c", "core.fsmonitor=false", "-c", "gc.auto=0")


def is_git_url(text: str) -> bool:
    return bool(_URL.fullmatch(text))


def clone(url: str, destination: Path, *, rev: str | None = None) -> None:
    """Clone a URL or a local repository into a new or empty directory, and check out `rev`.

    `rev` may also be a ref that a clone leaves out, such as `pull/7/head`.
    """
    if not is_git_url(url):
        if url.startswith("-") or not os.path.isdir(url):
            raise UsageError(
                f"{one_line(without_credentials(url))!r} is neither a directory nor a git URL. "
                "Use https://, ssh://, git://, file:// or user@host:path."
            )
        url = os.path.abspath(url)
    if rev is not None and not _REVISION.fullmatch(rev):
        raise UsageError(f"{one_line(rev)!r} is not a revision. Give a branch, a tag or a commit.")
    destination = Path(os.path.realpath(destination))
    try:
        destination.mkdir(parents=True, exist_ok=True)
        if any(destination.iterdir()):
            raise UsageError(f"Cannot clone into {destination}: it is not empty. Choose a new directory.")
    except OSError as error:
        raise UsageError(
            f"Cannot clone into {destination}: {error.strerror}. Choose another place."
        ) from error
    try:
        _Clone(url, destination).make(rev)
    except BaseException:
        shutil.rmtree(destination, ignore_errors=True)
        raise


class _Clone:
    def __init__(self, url: str, destination: Path) -> None:
        program = find_git(destination)
        if program is None:
            raise UsageError("Cloning needs git, which is not on PATH. Install git.")
        self._url = url
        self._destination = destination
        self._command = [program, *_NOTHING_RUNS]
        # The user's config signs in to the server. It also defines filters, such as Git LFS, that the
        # repository's attributes would set off, so the checkout goes without it.
        self._offline = NO_USER_CONFIG | {"PATH": search_path(destination), "GIT_ALLOW_PROTOCOL": ""}
        self._online = {k: v for k, v in os.environ.items() if k[:4] != "GIT_" or k.startswith(_CONNECTION)}
        self._online |= {
            "GIT_ALLOW_PROTOCOL": "https:http:ssh:git:file",
            "GIT_TERMINAL_PROMPT": "0",
            "GIT_NO_LAZY_FETCH": "1",
        }

    def make(self, rev: str | None) -> None:
        options = ("--quiet", "--no-checkout", "--no-local", "--no-recurse-submodules", "--template=")
        self._must(self._online, "clone", *options, "--origin=origin", "--", self._url, ".")
        commit = self._find("HEAD") if rev is None else self._find(rev, f"origin/{rev}") or self._fetch(rev)
        self._must(self._offline, "config", "remote.origin.url", without_credentials(self._url))
        shutil.rmtree(self._destination / ".git" / "logs", ignore_errors=True)
        (self._destination / ".git" / "FETCH_HEAD").unlink(missing_ok=True)
        if commit is None:
            raise UsageError(
                f"{without_credentials(self._url)} has no revision {rev or 'HEAD'!r}. "
                "Name one of its branches, tags or commits."
            )
        self._refuse_too_much(commit)
        target = ("--detach", commit) if rev else ()
        self._must(self._offline, "checkout", "--quiet", "--force", *target)

    def _find(self, *names: str) -> str | None:
        for name in names:
            done = self._run(self._offline, "rev-parse", "--verify", "--quiet", f"{name}^{{commit}}")
            if done.returncode == 0:
                return done.stdout.strip()
        return None

    def _fetch(self, rev: str) -> str | None:
        done = self._run(self._online, "fetch", "--quiet", "--no-recurse-submodules", "origin", rev)
        return self._find("FETCH_HEAD") if done.returncode == 0 else None

    def _refuse_too_much(self, commit: str) -> None:
        """A small repository can unpack to billions of files, so they are counted first."""
        command = [*self._command, "ls-tree", "-r", "-t", "-l", commit]
        with subprocess.Popen(
            command, cwd=self._destination, env=self._offline, stdout=subprocess.PIPE
        ) as git:
            total = 0
            for number, line in enumerate(git.stdout or (), 1):
                size = line.split(None, 4)[3]
                total += int(size) if size.isdigit() else 0
                if number > limits.MAX_FILES or total > limits.MAX_TOTAL_BYTES:
                    git.kill()
                    raise limits.too_large(f"{limits.MAX_FILES:,} files or {limits.MAX_TOTAL_BYTES >> 30} GB")

    def _must(self, environment: Mapping[str, str], *arguments: str) -> None:
        done = self._run(environment, *arguments)
        if done.returncode != 0:
            raise self._failure(done.stderr)

    def _run(self, environment: Mapping[str, str], *arguments: str) -> subprocess.CompletedProcess[str]:
        try:
            return subprocess.run(
                [*self._command, *arguments],
                cwd=self._destination,
                env=environment,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                errors="replace",
                timeout=_TIMEOUT_S,
            )
        except subprocess.TimeoutExpired:
            raise self._failure(f"it took over {_TIMEOUT_S // 60} minutes") from None

    def _failure(self, cause: str) -> UsageError:
        shown = without_credentials(self._url)
        if shown != self._url:
            user_info = self._url.partition("://")[2].partition("/")[0].rpartition("@")[0]
            for secret in filter(None, (*user_info.split(":"), self._url.partition("?")[2])):
                cause = cause.replace(secret, "***")
        return UsageError(
            f"Cannot clone {shown}: {one_line(cause, 400)} Check the URL and your access to it."
        )
