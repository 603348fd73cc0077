"""What `--setup auto` reads from a project's files."""

import json

import pytest

from goal_auditor.core.tree import Tree
from goal_auditor.isolation import SandboxOptions
from goal_auditor.isolation.automatic import with_automatic_setup


def planned(files, **options):
    return with_automatic_setup(SandboxOptions(setup="auto", **options), Tree.of(files))


def python(wanted):
    return {"pyproject.toml": f'[project]\nrequires-python = "{wanted}"\n'}


def node(**manifest):
    return {"package.json": json.dumps(manifest)}


@pytest.mark.parametrize(
    ("files", "image"),
    [
        (python(">=3.9"), "python:3.13"),
        (python(">=3.14"), "python:3.14"),
        (python(">= 3.8, <3.12"), "python:3.11"),
        (python("~=3.11.4"), "python:3.11"),
        (python("==3.10.*"), "python:3.10"),
        (python(">=3.9,!=3.13.*"), "python:3.12"),
        ({"pyproject.toml": '[tool.poetry.dependencies]\npython = "~3.10"\n'}, "python:3.10"),
        (python(">=3.9") | {".python-version": "\ufeff# ours\r\n\r\n3.12.4\r\n3.11\r\n"}, "python:3.12.4"),
        (
            {"api/requirements.txt": "", ".tool-versions": "nodejs 20.1.0\nPython\t3.11.9 3.10\n"},
            "python:3.11.9",
        ),
        ({"setup.py": "", "mise.toml": '[tools]\npython = {version = "3.10"}\n'}, "python:3.10"),
        ({"setup.py": "", ".python-version": "evil.example/x:latest\n"}, "python:3.13"),
        (node(), "node:24"),
        (node(engines={"node": "^18.18 || ^20.9.0"}), "node:20"),
        (node(engines={"node": "18 - 22"}), "node:22"),
        (node(engines={"node": "20.x"}), "node:20"),
        (node(volta={"node": "22.3.0"}), "node:22.3.0"),
        (node() | {".nvmrc": "v22.11.0\r\n"}, "node:22.11.0"),
        (node() | {".nvmrc": "LTS/Jod"}, "node:jod"),
        (node() | {".nvmrc": "lts/*"}, "node:24"),
        ({"go.mod": "module m\n\ngo 1.13\n"}, "golang:1"),
        ({"go.mod": "module m\r\ngo 1.23\r\ntoolchain go1.24.2\r\n"}, "golang:1.24.2"),
        ({"Cargo.toml": "", "rust-toolchain.toml": '[toolchain]\nchannel = "1.85"\n'}, "rust:1.85"),
        ({"Cargo.toml": "", "rust-toolchain": "nightly-2026-01-01\n"}, "rust:1"),
        ({"pom.xml": "<maven.compiler.target>1.8</maven.compiler.target>"}, "maven:3-eclipse-temurin-8"),
        ({"pom.xml": "<release>15</release>"}, "maven:3-eclipse-temurin-17"),
        ({"notes.txt": "", "examples/app/package.json": "{}"}, None),
    ],
)
def test_the_image(files, image):
    assert planned(files).image == image


@pytest.mark.parametrize(
    ("files", "command"),
    [
        (
            {"setup.py": "", "requirements/dev.txt": "", "requirements/prod.txt": ""},
            "-r requirements/dev.txt -e",
        ),
        ({"pyproject.toml": "[project.optional-dependencies]\ntest = []\ncuda = []\n"}, "-e '.[test]';"),
        ({"pyproject.toml": "[dependency-groups]\ndev = []\n"}, "pip install --group dev;"),
        (node() | {"pnpm-lock.yaml": "lockfileVersion: '6.0'\n"}, "pnpm@8 && pnpm install --frozen-lockfile"),
        (node(packageManager="pnpm@9.1.0+sha512.1") | {"pnpm-lock.yaml": ""}, "pnpm@9.1.0 &&"),
        (node() | {"yarn.lock": "# yarn lockfile v1\n"}, "yarn@1 && yarn install --frozen-lockfile"),
        (node(packageManager="yarn@4.5.0") | {"yarn.lock": "#\n__metadata:\n"}, "cli-dist@4.5.0 &&"),
        ({"web app/package.json": "{}", "web app/package-lock.json": "{}"}, "(cd ./'web app' && npm ci)"),
    ],
)
def test_the_command(files, command):
    assert command in planned(files).setup


def test_an_image_of_the_users_stays_and_still_gets_the_command():
    options = planned(node() | python(">=3.9"), image="ours")
    assert (options.image, options.more_runtimes) == ("ours", ()) and "npm install" in options.setup
