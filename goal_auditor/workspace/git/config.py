"""A git config read as plain data, and written again with only what is known to be harmless."""

import re
from collections.abc import Mapping
from pathlib import Path

from goal_auditor.system.files import read_small

# Values by section, subsection and key.
Config = Mapping[tuple[str, str, str], str]

_SECTION = re.compile(r'\[([\w.-]+)(?: +"([^"\\]*)")?\]')
_SETTING = re.compile(r'([A-Za-z][\w-]*)\s*(?:=\s*(?:"([^"\\]*)"|([^"\\#;]*)))?')
_USER_INFO = re.compile(r"(?<=://)[^/\s]*@")

_KEPT = {
    "core": {"repositoryformatversion", "bare", "filemode", "symlinks", "ignorecase", "autocrlf", "eol"},
    "extensions": {"objectformat", "refstorage", "relativeworktrees"},
    "remote": {"url", "fetch"},
    "branch": {"remote", "merge"},
    "submodule": {"url", "active"},
}


def read(path: Path) -> Config:
    """Includes are not followed, and a line that is not plain is skipped."""
    values = {}
    section = subsection = ""
    for raw in read_small(path).removeprefix("\ufeff").split("\n"):
        line = raw.strip()
        if line.startswith("["):
            header = _SECTION.match(line)
            section, subsection = (header[1].lower(), header[2] or "") if header else ("", "")
            line = line[header.end() :].strip() if header else ""
        if section and (setting := _SETTING.match(line)):
            value = "true" if setting.lastindex == 1 else setting[2] or (setting[3] or "").strip()
            values[section, subsection, setting[1].lower()] = value
    return values


def without_credentials(url: str) -> str:
    """Drop a URL's user, password and query. An ssh user alone is an address, not a secret."""
    if "://" not in url:
        return url
    if not re.match(r"ssh://[^/:@]*@[^@]*$", url):
        url = _USER_INFO.sub("", url)
    return url.partition("?")[0]


def cleaned(config: Config, *, keep_worktree: bool) -> bytes:
    lines = []
    for (section, subsection, key), value in config.items():
        kept = key in _KEPT.get(section, ()) or (keep_worktree and (section, key) == ("core", "worktree"))
        if kept and "://" not in subsection:
            header = f'[{section} "{subsection}"]' if subsection else f"[{section}]"
            lines.append(f'{header}\n\t{key} = "{without_credentials(value)}"\n')
    return "".join(lines).encode("utf-8", "surrogateescape")
