"""A model file, as docs/formats.md describes it, and the commands that use one."""

import contextlib
import io
import json
import os
import sys
import tempfile
import zipfile
from collections.abc import Sequence
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from . import _arrays, _program

NEWEST_FORMAT = 3


def is_path(x: object) -> bool:
    return isinstance(x, str | os.PathLike)


def is_frame(x: object) -> bool:
    """pandas is optional, and whoever has a DataFrame has imported it."""
    return "pandas" in sys.modules and isinstance(x, sys.modules["pandas"].DataFrame)


class Model:
    def __init__(self, file: bytes) -> None:
        self.file = file
        with np.load(io.BytesIO(file)) as members:
            self.meta: dict[str, Any] = json.loads(members["meta.json"])
            if self.meta["format"] > NEWEST_FORMAT:
                raise ValueError(f"the model has format {self.meta['format']}, and this package reads up to {NEWEST_FORMAT}; install a newer localsgd")
            self.coef: NDArray[np.float64] = members["coef"]
            intercept = members["intercept"]
        # Softmax is the same whatever is added to all the intercepts. scikit-learn's add up to zero.
        self._shift = intercept.mean() if len(intercept) > 1 else 0.0
        self.intercept: NDArray[np.float64] = intercept - self._shift
        # The program scores from the file, and would not see a change.
        self.coef.flags.writeable = self.intercept.flags.writeable = False

    def scores(self, x: Any, flags: Sequence[str], verbose: bool) -> NDArray[np.float64]:
        """A row of linear scores for each row of a path, a DataFrame or a checked matrix."""
        if not (is_path(x) or is_frame(x) or self.meta.get("table") or self.meta.get("ids")):
            with np.errstate(invalid="ignore", over="ignore"):
                scores = np.asarray(x @ self.coef.T + self.intercept)
            if np.isfinite(scores).all():  # gaps are the program's to fill, and infinity is its to refuse
                return scores
        with contextlib.ExitStack() as stack:
            files = []
            if is_path(x):
                path = os.path.abspath(x)
            else:
                files.append(file := stack.enter_context(tempfile.TemporaryFile()))
                path = _path_of(file)
                if is_frame(x):
                    from . import _frames

                    _frames.write(file, x, {})
                else:
                    _arrays.write(file, x)
            output = self._run("predict", [path, "--scores", "--mpi=off", *flags], files, verbose)
        return np.loadtxt(io.BytesIO(output), delimiter=",", ndmin=2) - self._shift if output else np.empty((0, len(self.coef)))

    def feature_names(self) -> list[str]:
        if self.meta.get("table") or self.meta.get("ids"):
            return json.loads(self._run("export", ["--format=json"], [], False))["feature_names"]
        return [f"x{column}" for column in range(self.coef.shape[1])]

    def with_labels(self, labels: Sequence[str]) -> bytes:
        """The file, with names in place of its classes' numbers."""
        result = io.BytesIO()
        with zipfile.ZipFile(io.BytesIO(self.file)) as old, zipfile.ZipFile(result, "w") as new:
            for name in old.namelist():
                new.writestr(zipfile.ZipInfo(name), json.dumps(self.meta | {"labels": labels}) if name == "meta.json" else old.read(name))
        return result.getvalue()

    def _run(self, command: str, arguments: list[str], data: list[Any], verbose: bool) -> bytes:
        with tempfile.TemporaryFile() as model:
            model.write(self.file)
            model.flush()
            aliases = {_path_of(model): "the model"} | {_path_of(file): "X" for file in data}
            return _program.run([command, _path_of(model), *arguments], aliases=aliases, files=[model, *data], verbose=verbose).output


def _path_of(file: IO[bytes]) -> str:
    """The file has no name, so nothing can leave it behind."""
    return f"/dev/fd/{file.fileno()}"
