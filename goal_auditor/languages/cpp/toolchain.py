"""Compilers and CMake."""

from goal_auditor.languages.toolchain import Toolchain

BUILD_FOLDER = "cmake-build-audit"
"""Not the user's own, whose objects the agent could have replaced."""


class CppToolchain(Toolchain):
    programs = ("cmake", "ctest", "ninja", "c++", "gcc", "g++", "clang", "clang++", "pkg-config")
    installation_markers = ("share/cmake-*/Modules", "lib/clang")
    cache_directories = (BUILD_FOLDER,)
