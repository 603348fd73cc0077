"""An image with PostgreSQL and Redis, made from the host's programs, since the tests reach no registry."""

import io
import re
import subprocess
import tarfile
from pathlib import Path

import pytest

from goal_auditor.isolation.services.built_in import host_program
from tests.support.markers import installed_program
from tests.support.sandboxes import docker_api

REPOSITORY, TAG = "goal-auditor-test-servers", "1"
# As the official images do, it starts as root, hands over its volume, and goes on as another user.
ENTRYPOINT = """#!/bin/sh
set -e
chown nobody /data
echo started >/etc/started
exec su nobody -s /bin/sh -c "$* --port $PORT"
"""
PASSWD = "root:x:0:0::/:/bin/sh\nnobody:x:65534:65534::/:/bin/sh\n"


@pytest.mark.docker
@pytest.mark.tools
def servers_image():
    name = f"{REPOSITORY}:{TAG}"
    with docker_api() as api:
        if not api.images(name):
            changes = ['ENTRYPOINT ["/entrypoint"]', 'CMD ["redis-server"]', "VOLUME /data", "WORKDIR /data"]
            api.import_image_from_data(_files(), REPOSITORY, TAG, changes=changes)
    return name


def _files():
    postgres = host_program("postgres", None).parent
    programs = [postgres / name for name in ("initdb", "postgres", "pg_isready")]
    programs += [postgres.parent / "lib" / name for name in ("plpgsql.so", "dict_snowball.so")]
    programs += [installed_program(name) for name in ("redis-server", "redis-cli")]
    linked = subprocess.run(["ldd", *programs], capture_output=True, text=True, check=True).stdout
    shared = Path("/usr/share/postgresql", postgres.parent.name)
    applets = subprocess.run(["/bin/busybox", "--list"], capture_output=True, text=True, check=True).stdout
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", dereference=True) as archive:
        for path in {
            *re.findall(r"(/\S+) \(0x", linked),
            *programs,
            "/bin/busybox",
            "/usr/share/zoneinfo/UTC",
        }:
            archive.add(path)
        archive.add(shared, filter=lambda member: None if member.name.endswith("/man") else member)
        for applet in set(applets.split()) - {"busybox"}:
            link = tarfile.TarInfo(f"bin/{applet}")
            link.type, link.linkname = tarfile.SYMTYPE, "busybox"
            archive.addfile(link)
        for name, text in {"entrypoint": ENTRYPOINT, "etc/passwd": PASSWD, "etc/group": ""}.items():
            member = tarfile.TarInfo(name)
            member.size, member.mode = len(text), 0o755
            archive.addfile(member, io.BytesIO(text.encode()))
    return buffer.getvalue()
