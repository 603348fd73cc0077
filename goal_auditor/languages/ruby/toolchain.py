"""Ruby, and the gems that were installed for the system or for the user."""

import os
import re
from pathlib import Path

from goal_auditor.languages.toolchain import HostView, Toolchain, ask_shim
from goal_auditor.system.files import read_following_links
from goal_auditor.system.paths import directory_from

_BUNDLE_PATH = re.compile(r"""^BUNDLE_PATH: *["']?([^"'\r\n]+)""", re.MULTILINE)


class RubyToolchain(Toolchain):
    programs = ("ruby", "bundle", "rake", "rspec")
    installation_markers = ("lib/ruby",)
    system_packages = ("/var/lib/gems",)
    version_files = {"rbenv": ".ruby-version"}
    host_variables = ("GEM_HOME", "GEM_PATH", "BUNDLE_PATH")
    lock_files = ("Gemfile", "gems.rb", "gems.locked", "*.gemspec")

    def behind_shims(self, directory: Path, root: Path) -> list[Path]:
        ruby = ask_shim(directory, root, ["ruby", "-rrbconfig", "-e", "puts RbConfig.ruby"], {"RUBYOPT": ""})
        return [ruby.parent] if ruby else []

    def share_caches(self, view: HostView) -> None:
        # Beside `ruby`, each of these folders holds the key to publish gems.
        data = directory_from("XDG_DATA_HOME", Path.home() / ".local/share")
        for name, gems in ((".gem", Path.home() / ".gem"), (".local/share/gem", data / "gem")):
            if os.path.isdir(gems / "ruby"):
                view.mounts.append(gems / "ruby")
                view.link(f"{name}/ruby", gems / "ruby")
        for variable in ("GEM_HOME", "GEM_PATH"):
            homes = list(filter(_holds_gems, os.environ.get(variable, "").split(os.pathsep)))
            for home in homes:
                parts = [
                    Path(home, name) for name in ("bin", "bundler", "extensions", "gems", "specifications")
                ]
                view.mounts += filter(os.path.isdir, parts)
            if homes:
                view.env[variable] = os.pathsep.join(homes)
        _share_bundle_path(view)


def _holds_gems(directory: str) -> bool:
    return os.path.isabs(directory) and os.path.isdir(Path(directory, "specifications"))


def _share_bundle_path(view: HostView) -> None:
    """Bundler's own settings hold passwords, so only the place of its gems is passed on."""
    configured = _BUNDLE_PATH.search(read_following_links(Path.home() / ".bundle/config"))
    place = os.environ.get("BUNDLE_PATH") or (configured and configured[1])
    if not place:
        return
    view.env["BUNDLE_PATH"] = os.path.expanduser(place)
    gems = Path(view.env["BUNDLE_PATH"], "ruby")
    if gems.is_absolute() and os.path.isdir(gems):
        view.mounts.append(gems)
