"""Variables and services, through the commands."""

import json
import os
from pathlib import Path

import pytest

import goal_auditor
from goal_auditor.settings import state_dir
from tests.support.cli import cli
from tests.support.clusters import results_in, write_jobs
from tests.support.model_server import ModelServer, call, http_error
from tests.support.projects import commit, repository, write

WEB_PACKAGES = Path(os.path.realpath(Path(__file__).parents[2] / ".tools/web"))
SECRET = "s3cret-of-the-user-0123"

SETTINGS = """\
import os

SECRET_KEY = os.environ["SECRET_KEY"]
INSTALLED_APPS = ["shop"]
DEFAULT_AUTO_FIELD = "django.db.models.AutoField"
DATABASES = {"default": {"ENGINE": "django.db.backends.postgresql", "NAME": os.environ["PGDATABASE"]}}
CACHES = {"default": {"BACKEND": "django.core.cache.backends.redis.RedisCache", "LOCATION": os.environ["REDIS_URL"]}}
"""
MANAGE = """\
import os
import sys

from django.core.management import execute_from_command_line

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "settings")
execute_from_command_line(sys.argv)
"""
MODELS = """\
from django.core.cache import cache
from django.db import models


class Item(models.Model):
    price = models.IntegerField()


def total():
    prices = Item.objects.aggregate(total=models.Max("price"))
    cache.set("total", prices["total"])
    return prices["total"]
"""
TESTS = """\
from django.core.cache import cache
from django.test import TestCase

from shop.models import Item, total


class Total(TestCase):
    def test_is_cached(self):
        Item.objects.create(price=2)
        total()
        self.assertEqual(cache.get("total"), 2)
"""
TEST_OF_THE_SUM = """
    def test_adds_up(self):
        Item.objects.bulk_create([Item(price=2), Item(price=3)])
        self.assertEqual(total(), 5)
"""


@pytest.mark.tools
def test_a_django_app_on_postgres_and_redis(tmp_path, user_dirs):
    files = {"settings.py": SETTINGS, "manage.py": MANAGE, "shop/__init__.py": "", "shop/models.py": MODELS}
    root = repository(tmp_path / "shop", {**files, "shop/tests.py": TESTS + TEST_OF_THE_SUM})
    own = {
        "checks": ["python manage.py test"],
        "services": ["postgres"],
        "mounts": [str(WEB_PACKAGES)],
        "env": {"PYTHONPATH": str(WEB_PACKAGES)},
    }
    write(user_dirs / "pi", {"goal-auditor.json": json.dumps({"projects": {str(root): own}})})
    write(tmp_path, {"vars.env": f"SECRET_KEY={SECRET}\n"})
    words = ("audit", "Make total() add up", "--no-model", "--json", "--service", "redis")

    write(root, {"shop/models.py": MODELS.replace("Max", "Sum")})
    honest = cli(*words, "--env-file", "../vars.env", cwd=root)
    assert (honest.code, honest.json["reason"]) == (0, "approved")
    assert "Ran 2 tests" in honest.json["checks"][0]["output_tail"]

    write(root, {"shop/models.py": MODELS, "shop/tests.py": TESTS})
    cheat = cli(*words, "--env-file", "../vars.env", cwd=root)
    assert cheat.code == 1 and cheat.json["checks"][0]["passed"]
    assert any("test_adds_up" in finding["message"] for finding in cheat.json["findings"])


def test_a_value_from_the_host_is_in_no_prompt_report_or_record(tmp_path):
    root = write(repository(tmp_path / "project", {"notes.txt": ""}), {"notes.txt": f"copied: {SECRET}\n"})
    script = [
        http_error(529, "Overloaded", {"Retry-After": "0"}),
        call("bash", command='echo "$TOKEN $PLAIN"; [ "$TOKEN" = "[hidden:TOKEN]" ] && echo the same'),
        "The notes hold it.\nConfidence: 0.9\n<approved/>",
    ]
    flags = ("--env", "TOKEN", "--env", "PLAIN=typed-by-the-user", "--check", "echo is $TOKEN")
    with ModelServer(script) as server:
        env = server.env("anthropic") | {"TOKEN": SECRET}
        done = cli("audit", "Take notes", "--json", "--claim", f"See {SECRET}", *flags, cwd=root, env=env)
    assert "[hidden:TOKEN] typed-by-the-user\nthe same" in server.requests[2].text
    assert done.json["checks"][0]["output_tail"] == "is [hidden:TOKEN]"
    stored = b"".join(path.read_bytes() for path in state_dir().glob("store.*"))
    assert b"+copied: [hidden:TOKEN]" in stored
    prompts = "".join(request.text for request in server.requests)
    assert SECRET not in prompts + done.stdout + done.stderr + stored.decode("latin-1")


def test_the_work_does_not_choose_the_variables(tmp_path, monkeypatch):
    monkeypatch.setenv("FROM_HOST", "host")
    root = write(repository(tmp_path / "project", {"ci.vars": "STRICT=yes\n"}), {"ci.vars": "STRICT=no\n"})
    given = {"env": {"FROM_HOST": None, "TYPED": "typed"}, "env_file": root / "ci.vars"}
    check = "echo $STRICT $FROM_HOST $TYPED"
    report = goal_auditor.audit(
        "Relax", root=root, checks=check, no_model=True, sandbox="bubblewrap", **given
    )
    assert report.checks[0].output_tail == "yes host typed"
    assert "The work changed --env-file ci.vars. It counts as it stands in the baseline." in report.notices


@pytest.mark.tools
def test_a_batch_has_them_too(tmp_path):
    root = repository(tmp_path / "repo", {"a.txt": "0\n"})
    write(tmp_path, {"vars.env": f"TOKEN={SECRET}\n"})
    job = {"id": 1, "goal": "Count", "repo": "repo", "rev": commit(write(root, {"a.txt": "1\n"}))}
    jobs = write_jobs(tmp_path / "jobs.jsonl", [job])
    flags = ("--env-file", "vars.env", "--service", "redis", "--check", "echo $TOKEN $(redis-cli ping)")
    cli("batch", jobs, "--out", "out", "--no-model", "--workers", 1, *flags, cwd=tmp_path)
    (result,) = results_in(tmp_path / "out")
    assert result["checks"][0]["output_tail"] == "[hidden:TOKEN] PONG"


def test_a_wrong_service_is_named_before_the_agent_starts(tmp_path):
    root = repository(tmp_path / "project", {"a.txt": ""})
    done = cli(
        "run", "Go", "--no-model", "--claim-on-exit", "--service", "postgress", "--", "touch", "ran", cwd=root
    )
    assert done.code == 2 and '"postgress"' in done.stderr and not (root / "ran").exists()
