"""A model file, as docs/formats.md describes it, and what the program can say of one."""

import contextlib
import functools
import io
import itertools
import json
import os
import sys
import tempfile
import zipfile
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _arrays, _program, _scorer
from ._frames import Frame, name_of
from ._warn import warn

NEWEST_FORMAT = 3
_numbers = itertools.count()


def is_path(x: object) -> bool:
    return isinstance(x, str | os.PathLike)


class Model:
    def __init__(self, file: bytes) -> None:
        self.file, self._number = file, next(_numbers)
        with np.load(io.BytesIO(file)) as members:
            self.meta: dict[str, Any] = json.loads(members["meta.json"])
            if self.meta["format"] > NEWEST_FORMAT:
                raise ValueError(
                    f"the model has format {self.meta['format']}, and this package reads up to {NEWEST_FORMAT}; install a newer localsgd"
                )
            self.coef: NDArray[np.float64] = members["coef"]
            intercept = members["intercept"]
        # Softmax is the same whatever is added to all the intercepts. scikit-learn's add up to zero.
        self._shift = intercept.mean() if len(intercept) > 1 else 0.0
        self.intercept: NDArray[np.float64] = intercept - self._shift
        # The program scores from the file, and would not see a change.
        self.coef.flags.writeable = self.intercept.flags.writeable = False
        self.table: dict[str, Any] | None = self.meta.get("table")
        # The columns that the training data had beside its labels and weights, each with its place among all.
        columns = enumerate(self.table["columns"] if self.table else [])
        self.inputs = {place: column for place, column in columns if column["role"] not in ("label", "weight")}
        used = (column for column in self.inputs.values() if column["role"] != "ignored")
        self._spellings = [(column["name"], name_of(column.get("header", column["name"]))) for column in used]

    def columns_of(self, frame: Frame) -> Frame:
        """The typed columns that the model reads."""
        if not (self.table and self.table.get("named")):
            return frame.typed()
        with contextlib.suppress(KeyError):  # some may be the fields of a struct
            return frame.select(self._spellings).typed()
        return select(frame.typed(), self._spellings)

    def scores(self, x: Any, threads: int | None, verbose: bool) -> NDArray[np.float64]:
        """A row of linear scores for each row of a path, a typed Frame or a checked matrix."""
        if not (is_path(x) or self.table or self.meta.get("ids")):
            with np.errstate(invalid="ignore", over="ignore"):
                scores = np.asarray(x @ self.coef.T + self.intercept)
            if np.isfinite(scores).all():  # missing values are the program's to fill, and infinity is its to refuse
                return scores
        return self.over_rows(x, {"do": "score", "threads": threads}, verbose) - self._shift

    def over_rows(self, x: Any, request: Mapping[str, Any], verbose: bool) -> NDArray[np.float64]:
        if is_path(x):
            answer = self._ask({**request, "path": os.path.abspath(x)})
        else:
            with tempfile.TemporaryFile() as file:
                if isinstance(x, Frame):
                    x.write(file)
                else:
                    _arrays.write(file, x)
                answer = self._ask(request, file)
        for text in answer["notes"]:
            if text in answer["cautions"]:
                warn(text)
            elif verbose:
                print("note:", text, file=sys.stderr)
        return answer["numbers"].reshape(-1, answer["width"])

    def _ask(self, request: Mapping[str, Any], file: Any = None) -> dict[str, Any]:
        answer = _scorer.ask(self, self._number, self.file, request, file)

        def worded(text: str) -> str:
            return text.replace(answer["path"], "X") if file else text

        if "error" in answer:
            raise _program.failure("localsgd", answer["code"], [_program.ERROR + worded(answer["error"])])
        return answer | {kind: [worded(text) for text in answer.get(kind, ())] for kind in ("notes", "cautions")}

    @functools.cached_property
    def _description(self) -> dict[str, Any]:
        return self._ask({"do": "describe"})

    def feature_names(self) -> list[str] | None:
        """None if the features only have their places."""
        return self._description["features"] if self.table or self.meta.get("ids") else None

    def terms(self) -> list[dict[str, Any]]:
        """A table's columns and then its crosses, each with its name, and its features from first to before end."""
        return self._description["terms"]

    def changed(self, fields: Mapping[str, Any], without: str = "") -> bytes:
        """The file, with other fields in its meta.json, and without a member."""
        result = io.BytesIO()
        with zipfile.ZipFile(io.BytesIO(self.file)) as old, zipfile.ZipFile(result, "w") as new:
            for member in old.infolist():
                if member.filename != without:
                    data = json.dumps({**self.meta, **fields}) if member.filename == "meta.json" else old.read(member)
                    new.writestr(zipfile.ZipInfo(member.filename), data, member.compress_type)
        return result.getvalue()

    def to_continue(self, labels: Sequence[float] | None, weighted: bool) -> bytes:
        """The file for rows from memory, whose classes are these numbers, and which may have weights that its own rows lacked."""
        fields: dict[str, Any] = {} if labels is None or labels == self.meta["labels"] else {"labels": labels}
        if weighted and self.table and not any(column["role"] == "weight" for column in self.table["columns"]):
            fields["table"] = self.table | {"columns": [*self.table["columns"], {"name": "(weight)", "role": "weight"}]}
        return self.changed(fields, without="mean_terms.npy") if fields else self.file  # which has a row for each column


def select(frame: Frame, spellings: Sequence[Sequence[str]]) -> Frame:
    try:
        return frame.select(spellings)
    except KeyError as error:
        lacking, names = (", ".join(f'"{name}"' for name in names[:20]) for names in (error.args[0], frame.names))
        raise ValueError(f"X: it lacks the column(s) {lacking} of the training data; its columns are {names}") from None


def export(file: bytes, form: str) -> bytes:
    with tempfile.TemporaryFile() as model:
        model.write(file)
        model.flush()
        path = f"/dev/fd/{model.fileno()}"
        return _program.run(["export", path, f"--format={form}"], aliases={path: "the model"}, files=[model]).output
