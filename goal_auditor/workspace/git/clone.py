"""Cloning and checking out a stranger's repository without running any of it."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from goal_auditor.core.errors import StoreError, UsageError
from goal_auditor.core.text import one_line
from goal_auditor.system.paths import find_program, path_variable, real
from goal_auditor.workspace import limits
from goal_auditor.workspace.git.config import without_credentials
from goal_auditor.workspace.git.reader import NO_USER_CONFIG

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
    with _new_copy(destination, rev) as copy:
        copy.download(url, rev)


def check_out(
    clone_dir: Path, destination: Path, *, rev: str | None = None, patch: bytes | None = None
) -> None:
    """A private working copy of what `clone` made, at `rev`, with `patch` applied. It uses no network."""
    with _new_copy(destination, rev) as copy:
        try:
            shutil.copytree(clone_dir / ".git", copy.root / ".git", copy_function=_share, ignore=_no_index)
        except OSError as error:
            cause = one_line(str(error))
            raise StoreError(
                f"Cannot copy the clone: {cause}. Check the free space in {copy.root.parent}."
            ) from error
        copy.name_branches()
        copy.check_out(copy.find(rev), rev)
        if patch and patch.strip():
            copy.apply(patch if patch.endswith(b"\n") else patch + b"\n")


def _share(source: str, target: str) -> None:
    """Git replaces its files and never writes into them, so a hard link is as good as a copy."""
    try:
        os.link(source, target)
    except OSError:
        shutil.copy(source, target)


def _no_index(directory: str, names: list[str]) -> list[str]:
    return ["index"] if os.path.basename(directory) == ".git" else []


@contextmanager
def _new_copy(destination: Path, rev: str | None) -> Iterator["_Copy"]:
    if rev is not None and not _REVISION.fullmatch(rev):
        raise UsageError(f"{one_line(rev)!r} is not a revision. Give a branch, a tag or a commit.")
    root = real(destination)
    try:
        root.mkdir(parents=True, exist_ok=True)
        if any(root.iterdir()):
            raise UsageError(f"Cannot clone into {root}: it is not empty. Choose a new directory.")
    except OSError as error:
        raise UsageError(f"Cannot clone into {root}: {error.strerror}. Choose another place.") from error
    try:
        yield _Copy(root)
    except BaseException:
        shutil.rmtree(root, ignore_errors=True)
        raise


class _Copy:
    def __init__(self, root: Path) -> None:
        program = find_program("git", root)
        if program is None:
            raise UsageError("Cloning needs git, which is not on PATH. Install git.")
        self.root = root
        self._command = [str(program), *_NOTHING_RUNS]
        # The user's config signs in to the server. It also defines filters, such as Git LFS, that the
        # repository's attributes would set off, so all else goes without it.
        self._offline = NO_USER_CONFIG | {"PATH": path_variable(root), "GIT_ALLOW_PROTOCOL": ""}
        self._online = {k: v for k, v in os.environ.items() if k[:4] != "GIT_" or k.startswith(_CONNECTION)}
        self._online |= {"GIT_ALLOW_PROTOCOL": "https:http:ssh:git:file", "GIT_TERMINAL_PROMPT": "0"}
        self._online |= {"GIT_NO_LAZY_FETCH": "1"}

    def download(self, url: str, rev: str | None) -> None:
        options = ("--quiet", "--no-checkout", "--no-local", "--no-recurse-submodules", "--template=")
        done = self._run("clone", *options, "--origin=origin", "--", url, ".", environment=self._online)
        if done.returncode != 0:
            cause = one_line(_redacted(os.fsdecode(done.stderr), url), 400)
            raise UsageError(
                f"Cannot clone {without_credentials(url)}: {cause} Check the URL and your access to it."
            )
        commit = self.find(rev)
        if rev and not commit:
            self._run("fetch", "--quiet", "--no-recurse-submodules", "origin", rev, environment=self._online)
            commit = self.find("FETCH_HEAD")
        self._must("config", "remote.origin.url", without_credentials(url))
        shutil.rmtree(self.root / ".git" / "logs", ignore_errors=True)
        (self.root / ".git" / "FETCH_HEAD").unlink(missing_ok=True)
        self.name_branches()
        self.check_out(commit, rev)

    def name_branches(self) -> None:
        """Make each `origin/X` a branch `X`, so that a baseline can be named as on the server."""
        form = "--format=update refs/heads/%(refname:lstrip=3) %(objectname)"
        lines = self._must("for-each-ref", form, "refs/remotes/origin/").splitlines(keepends=True)
        updates = b"".join(line for line in lines if not line.startswith(b"update refs/heads/HEAD "))
        self._must("-c", "core.logAllRefUpdates=false", "update-ref", "--stdin", stdin=updates)

    def find(self, rev: str | None) -> str | None:
        for name in (rev, f"origin/{rev}") if rev else ("HEAD",):
            done = self._run("rev-parse", "--verify", "--quiet", f"{name}^{{commit}}")
            if done.returncode == 0:
                return done.stdout.decode().strip()
        return None

    def check_out(self, commit: str | None, rev: str | None) -> None:
        if commit is None:
            raise UsageError(
                f"The repository has no revision {rev or 'HEAD'!r}. Name one of its branches, tags or commits."
            )
        self._refuse_too_much(commit)
        target = ("--detach", commit) if rev else ()
        self._must("-c", "core.logAllRefUpdates=false", "checkout", "--quiet", "--force", *target)

    def apply(self, patch: bytes) -> None:
        done = self._run("apply", "--whitespace=nowarn", stdin=patch)
        if done.returncode != 0:
            cause = one_line(os.fsdecode(done.stderr), 400)
            raise UsageError(f"The patch does not apply: {cause}. Check it against the revision.")

    def _refuse_too_much(self, commit: str) -> None:
        """A small repository can unpack to billions of files, so they are counted first."""
        command = [*self._command, "ls-tree", "-r", "-t", "-l", commit]
        with subprocess.Popen(command, cwd=self.root, env=self._offline, stdout=subprocess.PIPE) as git:
            total = 0
            for number, line in enumerate(git.stdout or (), 1):
                size = line.split(None, 4)[3]
                total += int(size) if size.isdigit() else 0
                if number > limits.MAX_FILES or total > limits.MAX_TOTAL_BYTES:
                    git.kill()
                    raise limits.too_large(f"{limits.MAX_FILES:,} files or {limits.MAX_TOTAL_BYTES >> 30} GB")

    def _must(self, *arguments: str, stdin: bytes = b"") -> bytes:
        done = self._run(*arguments, stdin=stdin)
        if done.returncode != 0:
            cause = one_line(os.fsdecode(done.stderr), 400)
            raise UsageError(f"Cannot check the repository out: {cause}. Check it with `git fsck`.")
        return done.stdout

    def _run(
        self, *arguments: str, environment: Mapping[str, str] | None = None, stdin: bytes = b""
    ) -> subprocess.CompletedProcess[bytes]:
        try:
            return subprocess.run(
                [*self._command, *arguments],
                cwd=self.root,
                env=environment or self._offline,
                input=stdin,
                capture_output=True,
                timeout=_TIMEOUT_S,
            )
        except subprocess.TimeoutExpired:
            raise UsageError(
                f"Cloning took over {_TIMEOUT_S // 60} minutes. Clone the repository yourself, and use --root."
            ) from None


def _redacted(text: str, url: str) -> str:
    if without_credentials(url) != url:
        user_info = url.partition("://")[2].partition("/")[0].rpartition("@")[0]
        for secret in filter(None, (*user_info.split(":"), url.partition("?")[2])):
            text = text.replace(secret, "***")
    return text
