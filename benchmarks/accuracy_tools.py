"""What the accuracy benchmarks install for themselves, into their own working directory."""

import subprocess
import sys
from pathlib import Path

CHECKWASH = "checkwash==0.9.0"
NODE_PACKAGES = {"jest": "jest@30.5.2", "vitest": "vitest@5.1.2"}
DEFAULT_WORK = Path(__file__).parents[1] / ".tools" / "accuracy"


def python_tools(work: Path) -> Path:
    """The `bin` of an environment with pytest and checkwash, and none of our own plugins."""
    tools = work / "python" / "bin"
    if not (tools / "checkwash").exists():
        subprocess.run([sys.executable, "-m", "venv", tools.parent], check=True)
        subprocess.run([tools / "pip", "install", "-q", "pytest", CHECKWASH], check=True)
    return tools


def checkwash_package(work: Path) -> Path:
    """checkwash's source package, which holds its corpus."""
    folder = work / "download"
    if not any(folder.glob("*.tar.gz")):
        pip = python_tools(work) / "pip"
        subprocess.run(
            [pip, "download", "-q", "--no-deps", "--no-binary=checkwash", "-d", folder, CHECKWASH], check=True
        )
    return next(folder.glob("*.tar.gz"))


def node_modules(work: Path, runner: str) -> Path:
    folder = work / runner
    if not (folder / "node_modules" / ".bin" / runner).exists():
        folder.mkdir(parents=True, exist_ok=True)
        options = ["--no-audit", "--no-fund", "--ignore-scripts", "--loglevel=error"]
        subprocess.run(["npm", "install", "--prefix", folder, *options, NODE_PACKAGES[runner]], check=True)
    return folder / "node_modules"
