"""The running copies of the program that score rows, as internal/scoring/serve describes.

All models share them, and there is one for each thread that scores at the same time. The Go runtime does not survive a fork,
so it cannot be a library of this process. A copy ends with the last model that has used one, and by itself if Python is killed.
"""

import contextlib
import json
import os
import socket
import struct
import subprocess
import tempfile
import weakref
from collections.abc import Mapping
from typing import IO, Any

import numpy as np

from . import _program

LENGTHS = struct.Struct("<QQ")


class Ended(RuntimeError):
    """The program has ended without an answer."""


class Scorer:
    def __init__(self) -> None:
        self.models: set[int] = set()
        program = _program.find()
        self._requests, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self._requests.setblocking(True)
        # In a session of its own, it is spared the terminal's Ctrl-C.
        with theirs:
            self._process = subprocess.Popen(
                [program, "serve"],
                bufsize=0,
                stdin=theirs.fileno(),
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                cwd="/",
                start_new_session=True,
            )
        _running.add(self)

    def ask(self, request: Mapping[str, Any], file: IO[bytes] | None) -> dict[str, Any]:
        gone = self.models - _in_use
        self.models -= gone
        if file:
            file.flush()
        with contextlib.suppress(ConnectionError):  # reading the answer says why it has ended
            packet = json.dumps({**request, "forget": list(gone)}).encode()
            socket.send_fds(self._requests, [packet], [file.fileno()] if file else [], socket.MSG_NOSIGNAL)
        text, numbers = LENGTHS.unpack(self._read(LENGTHS.size))
        return {**json.loads(self._read(text)), "numbers": np.frombuffer(self._read(numbers))}

    def _read(self, size: int) -> bytearray:
        data, filled = bytearray(size), 0
        while filled < size:
            count = self._process.stdout.readinto(memoryview(data)[filled:])  # type: ignore[union-attr]
            if not count:
                said = self._process.communicate()[1].decode(errors="replace")
                if 'unknown command "serve"' in said:
                    raise RuntimeError(f"{_program.find()} is older than this package; install the program of the same release")
                raise Ended(*_program.failure("localsgd", self._process.returncode, said.splitlines()).args)
            filled += count
        return data

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()
        self.close()

    def close(self) -> None:
        _running.discard(self)
        self._process.poll()  # which after a fork tells it that there is no such child to wait for
        for end in (self._requests, self._process.stdout, self._process.stderr):
            if end:
                end.close()


# There is no lock, since a model may be collected at any moment, and a fork may come at any. Each use of these is one atomic call.
_running: set[Scorer] = set()
_idle: list[Scorer] = []
# The numbers of the models that have been scored with, and still exist.
_in_use: set[int] = set()


def ask(owner: object, number: int, model: bytes, request: Mapping[str, Any], file: IO[bytes] | None = None) -> dict[str, Any]:
    """Answers a request about a model's file, which is kept under its number for as long as its owner exists."""
    if number not in _in_use:
        _in_use.add(number)
        weakref.finalize(owner, _release, number)
    while scorer := _take():
        with contextlib.suppress(Ended):  # it may have been killed while it was idle
            return _ask(scorer, number, model, request, file)
    return _ask(Scorer(), number, model, request, file)


def _ask(scorer: Scorer, number: int, model: bytes, request: Mapping[str, Any], file: IO[bytes] | None) -> dict[str, Any]:
    try:
        answer = {} if number in scorer.models else _load(scorer, number, model)
        if "error" not in answer:
            answer = scorer.ask({**request, "model": number}, file)
    except BaseException:  # such as Ctrl-C, after which its answer would go to the next request
        scorer.stop()
        raise
    _idle.append(scorer)
    return answer


def _load(scorer: Scorer, number: int, model: bytes) -> dict[str, Any]:
    with tempfile.TemporaryFile() as file:
        file.write(model)
        answer = scorer.ask({"do": "load", "model": number}, file)
    if "error" in answer:
        return {**answer, "error": answer["error"].replace(answer["path"], "the model")}
    scorer.models.add(number)
    return answer


def _take() -> Scorer | None:
    try:
        return _idle.pop()
    except IndexError:
        return None


def _release(number: int) -> None:
    _in_use.discard(number)
    while not _in_use and (scorer := _take()):
        scorer.stop()


def _after_fork() -> None:
    """The copies are the parent's. The child starts its own, and must not keep those from seeing the parent end."""
    _idle.clear()
    for scorer in list(_running):
        scorer.close()


os.register_at_fork(after_in_child=_after_fork)
