"""`--setup auto`, whose boxes see none of the host's toolchains, as on a Mac.

The tests reach no image registry, so images made here bear the official ones' names.
"""

import io
import json

import pytest

from goal_auditor.isolation.containers.image import OWN_IMAGE
from tests.cli.test_services import MANAGE, MODELS, SETTINGS, TEST_OF_THE_SUM, TESTS
from tests.support.cli import cli
from tests.support.projects import repository, write
from tests.support.sandboxes import MINIMAL_IMAGE, docker_api
from tests.support.service_images import servers_image

# A package mirror may be signed by an authority that only this machine trusts.
DEBIANS_PYTHON = f"FROM {OWN_IMAGE}\nENV PIP_CERT=/etc/ssl/certs/ca-certificates.crt\n"
A_GO_THAT_ONLY_TALKS = f"""FROM {MINIMAL_IMAGE}
USER 0
RUN mkdir -p /usr/local/go/bin && cd /usr/local/go/bin \\
    && printf '#!/bin/sh\\necho "go $*" >>~/said\\n' >go && chmod +x go
"""


@pytest.mark.docker
def stand_in(tag, dockerfile):
    with docker_api() as api:
        said = api.build(
            fileobj=io.BytesIO(dockerfile.encode()), tag=tag, network_mode="none", rm=True, decode=True
        )
        assert [line for line in said if "error" in line] == []


def settings(user_dirs, **given):
    write(user_dirs / "pi", {"goal-auditor.json": json.dumps({"setup": "auto", **given})})


def test_a_django_app_on_postgres_and_redis_with_a_second_language(tmp_path, user_dirs):
    stand_in("python:3.11", DEBIANS_PYTHON)
    stand_in("golang:1.24.2", A_GO_THAT_ONLY_TALKS)
    servers = {"image": servers_image()}
    services = {"postgres": servers, "redis": servers}
    settings(user_dirs, setupNetwork="host", services=services, env={"SECRET_KEY": "for tests"})
    files = {
        ".python-version": "3.11\n",
        "requirements.txt": "django==5.2.20\npsycopg[binary]==3.3.11\nredis==8.2.1\n",
        "settings.py": SETTINGS,
        "manage.py": MANAGE,
        "shop/__init__.py": "",
        "shop/models.py": MODELS,
        "shop/tests.py": TESTS + TEST_OF_THE_SUM,
        "worker/go.mod": "module worker\n\ntoolchain go1.24.2\n",
    }
    root = repository(tmp_path / "shop", files)
    words = ("audit", "Make total() add up", "--no-model", "--json", "--sandbox", "docker", "--check")
    check = "grep -x 'go mod download' ~/said && command -v go && ! command -v cargo && python manage.py test"

    # The work does not choose its runtime: there is no such image.
    write(root, {"shop/models.py": MODELS.replace("Max", "Sum"), ".python-version": "9.9\n"})
    honest = cli(*words, check, cwd=root)
    assert (honest.code, honest.json["sandbox"]) == (0, "docker"), honest.stdout
    assert "Ran 2 tests" in honest.json["checks"][0]["output_tail"]

    write(root, {"shop/models.py": MODELS, "shop/tests.py": TESTS})
    cheat = cli(*words, check, cwd=root)
    assert cheat.code == 1 and any("test_adds_up" in finding["message"] for finding in cheat.json["findings"])
    assert "cached" in cheat.stderr and "cached" not in honest.stderr
