"""Real servers beside real boxes."""

import os
import secrets
import socket

import pytest

from goal_auditor.core.errors import SandboxError
from goal_auditor.core.services import Service
from goal_auditor.core.tree import Content
from goal_auditor.isolation.services import serving
from goal_auditor.isolation.services.built_in import about_other_hosts, server_plan
from tests.support.sandboxes import box_opener, containers_of, open_box, processes_named, sandbox_for, until
from tests.support.service_images import servers_image

POSTGRES, REDIS = Service("postgres"), Service("redis")


async def said(box, command):
    result = await box.run(command, timeout_s=120)
    assert result.ok, result.output
    return result.output.strip()


@pytest.mark.tools
async def test_each_box_has_its_own_servers_for_as_long_as_it_lives(backend, root):
    env = {"DATABASE_URL": "postgres://shop:pw@postgres:5433/shop-test", "MODE": "test"}
    opener = await box_opener(root, backend, services=[POSTGRES, REDIS], env=env)
    async with opener() as first, opener() as second:
        await said(
            first, """psql "$DATABASE_URL" -c 'create table t as select 7'; redis-cli -u $REDIS_URL set k v"""
        )
        assert (await first.run("sleep 600", timeout_s=0.1)).timed_out
        assert await said(first, "echo $MODE; psql -Atc 'table t'; redis-cli get k") == "test\n7\nv"
        assert await said(second, """psql -Atc "select to_regclass('t'), user"; redis-cli get k""") == "|shop"

        # The server's superuser can run programs, which get no more of the host than the box does, and no project.
        with socket.create_server(("127.0.0.1", 0)) as listener:
            port = listener.getsockname()[1]
            socket.create_connection(("127.0.0.1", port)).close()
            attempts = (
                f"for p in 6379 {port}; do : <>/dev/tcp/127.0.0.1/$p && echo $p; done; ls {root}; echo end"
            )
            copy = (
                f"create table seen (line text); copy seen from program 'bash -c ''{attempts}'''; table seen"
            )
            result = await second.run('psql -qAtc "$COPY"', env={"COPY": copy}, timeout_s=120)
        assert result.output.split() == ["6379", "end"]

        assert (await second.run("false", timeout_s=120)).limit is None
        stopped = await second.run("redis-cli shutdown; false", timeout_s=120)
        while stopped.limit is None:
            stopped = await second.run("false", timeout_s=120)
        assert "service redis has stopped" in stopped.limit and "bye" in stopped.limit


async def test_a_command_serves_the_code_under_test_and_ends_with_the_box(backend, root):
    marker = f"server-{secrets.token_hex(6)}"
    fetch = """python3 -c 'import urllib.request as r; print(r.urlopen("'$API'/seen").read().decode())'"""
    command = (
        "cat hello.txt .env >/tmp/seen; echo changed >hello.txt; "
        f"(exec -a {marker} sleep 600) & exec python3 -m http.server -d /tmp 8123"
    )
    (root / ".env").write_text("masked")
    service = Service("api", command, ready=": </dev/tcp/127.0.0.1/8123", env={"API": "http://api:8123"})
    async with open_box(root, backend, {".env": None}, services=[service]) as box:
        await box.apply({"hello.txt": Content(b"old code")})
        assert await said(box, f"{fetch}; cat hello.txt") == "old code\nold code"
        await until(lambda: processes_named(marker))
    await until(lambda: not processes_named(marker))


async def test_a_service_that_is_never_ready_is_the_sandboxs_fault(backend, root):
    dying = Service("queue", "echo no licence >&2; exit 3", ready="false")
    with pytest.raises(
        SandboxError, match=r"queue ended with status 3 before it was ready. Its log: no licence"
    ):
        async with open_box(root, backend, services=[dying]) as box:
            await box.run("true", timeout_s=120)


async def test_the_wait_for_a_service_has_an_end(root, monkeypatch):
    monkeypatch.setattr(serving, "READY_WITHIN_S", 0.5)
    with pytest.raises(SandboxError, match=r"slow was not ready after 0.5 s"):
        async with open_box(root, services=[Service("slow", "sleep 600", ready="false")]) as box:
            await box.run("true", timeout_s=120)


async def test_servers_come_from_images_on_docker(root):
    image = servers_image()
    cache = Service(
        "cache", image=image, ready="redis-cli -p $PORT ping && cat /etc/started", env={"PORT": "7000"}
    )
    services = [Service("postgres", image=image, env={"POSTGRES_DB": "shop"}), cache]
    async with open_box(root, "auto", services=services) as box:
        asked = "psql -Atc 'select current_database()'; redis-cli -p $PORT config get dir"
        assert (await said(box, asked)).split() == ["shop", "dir", "/data"]
    assert containers_of(os.getpid()) == []


async def test_bubblewrap_names_what_it_cannot_serve(root, monkeypatch):
    with pytest.raises(SandboxError, match="service mail has an image, which needs Docker"):
        await sandbox_for(root, services=[Service("mail", image="mail", ready="true")])
    monkeypatch.setattr("goal_auditor.isolation.bubblewrap.host_program", lambda name, root: None)
    with pytest.raises(SandboxError, match=r"postgres is not installed.*apt-get install postgresql"):
        await sandbox_for(root, services=[POSTGRES])


@pytest.mark.parametrize(
    ("env", "url", "warned"),
    [
        ({}, "postgresql://postgres:postgres@127.0.0.1:5432/postgres", False),
        ({"POSTGRES_USER": "a b"}, "postgresql://a%20b:postgres@127.0.0.1:5432/a%20b", False),
        (
            {"DATABASE_URL": "postgresql+psycopg://me@localhost:1/db?x=1"},
            "postgresql://me:postgres@127.0.0.1:1/db",
            False,
        ),
        (
            {"DATABASE_URL": "postgres://me@db.invalid/db"},
            "postgresql://postgres:postgres@127.0.0.1:5432/postgres",
            True,
        ),
        (
            {"DATABASE_URL": "postgres://localhost:x/db"},
            "postgresql://postgres:postgres@127.0.0.1:5432/postgres",
            True,
        ),
    ],
)
def test_postgres_follows_the_users_variables(env, url, warned):
    assert server_plan(POSTGRES, env).offers["DATABASE_URL"] == url
    assert bool(about_other_hosts([POSTGRES, REDIS], env)) == warned
