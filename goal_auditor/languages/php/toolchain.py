"""PHP, its settings, and the `vendor` folder that Composer fills."""

import json
import os
from collections.abc import Container, Iterable, Iterator
from pathlib import Path

from goal_auditor.languages.manifests import table
from goal_auditor.languages.toolchain import InstalledChange, Toolchain
from goal_auditor.system.files import read_small

_MAX_RECORD_BYTES = 16 * 1024 * 1024


class PhpToolchain(Toolchain):
    programs = ("php", "phpunit", "composer")
    installation_markers = ("lib/php",)
    # As Debian, Fedora, Arch and Alpine have them. Without these, no extension loads.
    guarded_config = (
        *("php/*/cli/php.ini", "php/*/cli/conf.d", "php/*/mods-available"),
        *("php.ini", "php.d", "php*/php.ini", "php*/conf.d"),
    )
    version_files = {"phpenv": ".php-version"}
    offline_env = {"COMPOSER_DISABLE_NETWORK": "1"}
    lock_files = ("composer.json",)
    cache_directories = (".phpunit.cache",)
    cache_files = (".phpunit.result.cache",)

    def environment_parts(self, location: str, names: Container[str], *, ignored: bool) -> frozenset[str]:
        """Other languages have a `vendor` too, so it is known by Composer's own files."""
        if "autoload.php" in names and os.path.isfile(f"{location}/composer/installed.json"):
            return frozenset(os.listdir(location))
        return frozenset()

    def releases(self, root: Path, directory: str, files: Iterable[str]) -> dict[str, str]:
        try:
            record = json.loads(read_small(root / directory / "composer/installed.json", _MAX_RECORD_BYTES))
        except (ValueError, RecursionError):
            return {}
        packages = table(record).get("packages")
        found = {}
        for package in map(table, packages if isinstance(packages, list) else ()):
            release = f"{package.get('version')} {table(package, 'dist').get('reference')}"
            found[f"{directory}/{package.get('name')}"] = release
        return found

    def unexplained(self, change: InstalledChange) -> Iterator[tuple[str, str]]:
        """A file of a package whose release is as it was. Composer writes its autoloader anew at will."""
        now = self.releases(change.root, change.directory, ())
        for path in change.changed:
            name = "/".join(path.removeprefix(f"{change.directory}/").split("/")[:2])
            package = f"{change.directory}/{name}"
            if package in now and now[package] == change.releases_before.get(package):
                yield name, path
