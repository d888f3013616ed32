"""Finding and running the localsgd program, and turning its failures into exceptions."""

import contextlib
import os
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import IO

from ._progress import FEED, Bar, Lines

BAD_INPUT, DIVERGED = 2, 3
ERROR, WARNING = "localsgd: ", "warning: "
SECONDS_TO_STOP = 10
BUNDLED = os.path.join(os.path.dirname(os.path.abspath(__file__)), "bin", "localsgd")


@dataclass
class Outcome:
    output: bytes
    warnings: list[str]


def find(with_mpi: bool = False) -> str:
    """A wheel holds a build without MPI, since a build for ranks must be linked against the site's own library."""
    if named := os.environ.get("LOCALSGD"):
        if path := shutil.which(named):
            return os.path.abspath(path)
        raise FileNotFoundError(f"LOCALSGD is set to {named}, which is not a program; set it to the path of localsgd, or unset it")
    if not with_mpi and os.path.exists(BUNDLED):
        return BUNDLED
    if path := shutil.which("localsgd"):
        return os.path.abspath(path)
    remedy = "run make install in localsgd's sources, load its module, or set the environment variable LOCALSGD to its path"
    if with_mpi:
        raise FileNotFoundError(
            f"ranks= and launcher= need a localsgd that is built with this machine's MPI, and none is on the PATH; {remedy}. "
            "Without them, a fit uses all the cores of this machine"
        )
    raise FileNotFoundError(f"this package was installed without the localsgd program, and none is on the PATH; {remedy}")


def aliased(text: str, aliases: Mapping[str, str]) -> str:
    for path in sorted(aliases, key=len, reverse=True):
        text = text.replace(path, aliases[path])
    return text


def run(
    arguments: Sequence[str],
    *,
    aliases: Mapping[str, str],
    launcher: Sequence[str] = (),
    files: Sequence[IO[bytes]] = (),
    display: Lines | Bar | None = None,
    started: Callable[[int], None] = lambda _: None,
) -> Outcome:
    """Runs a command to its end. In its messages, the aliases replace paths that the user never saw."""
    command = [*launcher, find(with_mpi=bool(launcher)), *arguments, *(display.flags if display else ())]
    if launcher and not shutil.which(launcher[0]):
        raise FileNotFoundError(
            f"the launcher {launcher[0]} is not on the PATH; load your MPI's module, name another with launcher=, or leave out ranks="
        )
    said = []
    # A session of its own lets the whole job be stopped, and in one way whether Ctrl-C came from a terminal or a notebook.
    with tempfile.TemporaryFile() as output, subprocess.Popen(
        command,
        stdin=subprocess.DEVNULL,
        stdout=output,
        stderr=subprocess.PIPE,
        pass_fds=[file.fileno() for file in files],
        start_new_session=True,
    ) as process:
        try:
            started(process.pid)
            for raw in process.stderr or ():
                line = aliased(raw.decode(errors="replace").rstrip("\n"), aliases)
                if not line.startswith(FEED):
                    said.append(line)
                if display and not line.startswith((ERROR, WARNING)):
                    display.show(line)
            process.wait()
            output.seek(0)
            printed = output.read()
            if display:
                for line in printed.decode(errors="replace").splitlines():
                    if not line.startswith("model "):  # a path that is about to go
                        display.show(line)
        except BaseException:
            _stop(process, gently=bool(launcher))
            raise
        finally:
            if display:
                display.end(process.returncode == 0)
        if process.returncode != 0:
            raise failure(os.path.basename(command[0]), process.returncode, said)
        return Outcome(printed, [line.removeprefix(WARNING) for line in said if line.startswith(WARNING)])


def _stop(process: "subprocess.Popen[bytes]", gently: bool) -> None:
    """A launcher needs time to end its ranks. The program itself would only use it to write a checkpoint."""
    try:
        if gently and process.poll() is None:
            os.killpg(process.pid, signal.SIGTERM)
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.communicate(timeout=SECONDS_TO_STOP)
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def failure(program: str, code: int, said: list[str]) -> Exception:
    message = next((line.removeprefix(ERROR) for line in said if line.startswith(ERROR)), None)
    if message is not None and code == BAD_INPUT:
        return ValueError(message)
    if message is not None and code == DIVERGED:
        return FloatingPointError(message)
    ending = f"was ended by signal {-code} ({signal.strsignal(-code)})" if code < 0 else f"exited with {code}"
    return RuntimeError(message or "\n".join([f"{program} {ending}", *said[-40:]]))
