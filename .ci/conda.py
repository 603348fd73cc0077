"""Installs one conda-forge package, with what it depends on, into a folder: conda.py FOLDER SPECIFICATION"""

import asyncio
import os
import sys

import rattler


async def install(folder: str, specification: str) -> None:
    this_machine = rattler.VirtualPackage.detect()
    packages = await rattler.solve(["conda-forge"], [specification], virtual_packages=this_machine)
    await rattler.install(packages, folder, show_progress=False)


if __name__ == "__main__":
    asyncio.run(install(*sys.argv[1:]))
    # rattler's threads can still be running, and they crash an interpreter that is shutting down.
    os._exit(0)
