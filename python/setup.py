"""Builds the program into the wheel: without MPI, and linked statically, so that it needs nothing of the machine that it is installed on.

LOCALSGD_BUNDLE=no leaves it out, for a site that installs its own build.
"""

import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

from setuptools import Distribution, setup
from setuptools.command.build_py import build_py

try:
    from setuptools.command.bdist_wheel import bdist_wheel
except ImportError:  # before setuptools 70
    from wheel.bdist_wheel import bdist_wheel

SOURCES = Path(__file__).resolve().parent.parent
BUNDLED = os.environ.get("LOCALSGD_BUNDLE") != "no"
# The program finds these by weak symbols, for which a linker takes nothing out of an archive.
OPENBLAS = "-Wl,-u,openblas_get_config,-u,openblas_set_num_threads -l:libopenblas.a -lm -lpthread"


def build_program(path: Path) -> None:
    if not (shutil.which("go") and (SOURCES / "go.mod").exists()):
        raise SystemExit(
            "Building the program needs Go and all of localsgd's sources. To use one on the PATH instead, set LOCALSGD_BUNDLE=no"
        )
    found = subprocess.run("pkg-config --variable=libdir openblas", shell=True, capture_output=True, text=True).stdout.strip()
    if found and (Path(found) / "libopenblas.a").exists():
        linking, environment = " -extldflags=-static", {"CGO_ENABLED": "1", "CGO_LDFLAGS": f"-L{found} {OPENBLAS}"}
    else:
        print("warning: there is no libopenblas.a, so dense Hessians will be slower; make wheel installs it", file=sys.stderr)
        linking, environment = "", {"CGO_ENABLED": "0"}
    command = ["go", "build", "-trimpath", "-tags=nompi,siteblas,netgo,osusergo", f"-ldflags=-s -w{linking}", "-o", str(path), "."]
    subprocess.run(command, cwd=SOURCES, env=os.environ | environment, check=True)


class BuildWithProgram(build_py):
    def run(self) -> None:
        package = Path(self.build_lib).resolve() / "localsgd"
        shutil.rmtree(package, ignore_errors=True)  # an earlier build's files would be packed too
        super().run()
        if BUNDLED:
            build_program((SOURCES / "python/localsgd" if getattr(self, "editable_mode", False) else package) / "bin/localsgd")


class WithProgram(Distribution):
    def has_ext_modules(self) -> bool:
        return BUNDLED


class ForAnyPython(bdist_wheel):
    def get_tag(self) -> tuple[str, str, str]:
        return "py3", "none", f"manylinux2014_{platform.machine()}.musllinux_1_1_{platform.machine()}" if BUNDLED else "any"


setup(distclass=WithProgram, cmdclass={"build_py": BuildWithProgram, "bdist_wheel": ForAnyPython})
