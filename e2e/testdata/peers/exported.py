"""Usage: exported.py CASE BINARY LAUNCHER [onnxruntime]

Holds exported ONNX graphs to predict. Text reaches a graph as the file has it.
"""

import csv
import datetime
import io
import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnx_numpy

CASE, BINARY = sys.argv[1:3]
RUNTIME = sys.argv[-1] == "onnxruntime"
REPOSITORY = Path(__file__).parents[3]
draws = np.random.default_rng(1)


def localsgd(*arguments):
    done = subprocess.run([BINARY, *map(str, arguments)], capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout


def train(data, flags):
    localsgd("train", data, *flags.split(), "--out", "run", "--force", "--mpi", "off")
    return "run/model.npz"


class Graph:
    def __init__(self, model, form="onnx"):
        self.model, encoded = model, localsgd("export", model, "--format", form)
        self.proto = onnx.load_from_string(encoded)
        self.types = {i.name: onnx_numpy.TYPES[i.type.tensor_type.elem_type] for i in self.proto.graph.input}
        self.metadata = {p.key: json.loads(p.value) for p in self.proto.metadata_props}
        assert all(i.doc_string for i in self.proto.graph.input)
        if RUNTIME:
            import onnxruntime

            onnx.checker.check_model(self.proto, full_check=True)
            onnxruntime.set_default_logger_severity(4)
            self.session = onnxruntime.InferenceSession(encoded)

    def run(self, inputs):
        inputs = {name: np.array(inputs[name], dtype=kind).reshape(len(inputs[name]), -1) for name, kind in self.types.items()}
        outputs = self.session.run(None, inputs) if RUNTIME else onnx_numpy.run(self.proto.graph, inputs)
        return {o.name.rstrip("_"): value for o, value in zip(self.proto.graph.output, outputs, strict=True)}

    def agrees(self, data, inputs):
        got, lines = self.run(inputs), localsgd("predict", self.model, data).decode().splitlines()
        if "prediction" in got:
            values, want = got["prediction"][:, 0], np.array(lines, dtype=float)
        else:
            lines = [row[0].removeprefix("'") for row in csv.reader(lines)]
            assert [str(label) for label in got["label"]] == lines
            if "probabilities" not in got:
                assert [str(self.metadata["classes"][int(score > 0)]) for score in got["scores"][:, 0]] == lines
                want = np.array(localsgd("predict", self.model, data, "--scores").split(), dtype=float)
                assert np.allclose(got["scores"][:, 0], want, rtol=1e-5, atol=1e-5)
                return
            want = np.loadtxt(io.BytesIO(localsgd("predict", self.model, data, "--proba")), delimiter=",", ndmin=2)
            values = got["probabilities"][:, -want.shape[1] :]
            assert np.allclose(got["probabilities"].sum(axis=1), 1, rtol=0, atol=1e-12)
        error = np.max(np.abs(values - want) / np.maximum(1, np.abs(want)))
        print(f"{data}: off by {error:.1e}")
        assert values.shape == want.shape and np.ptp(want, axis=0).max() > 1e-3
        assert error <= (1e-5 if np.float32 in self.types.values() else 1e-9)

    def fails(self, inputs):
        try:
            self.run(inputs)
        except Exception as error:
            assert "an input is infinite" in str(error), error
        else:
            raise AssertionError("a row that predict refuses was scored")


def labels(loss, scores):
    noisy = scores + draws.normal(size=len(scores))
    return {
        "logistic": np.where(noisy > 0, 1, -1),
        "squared-hinge": np.where(noisy > 0, 0.5, 2.5),
        "hinge": np.where(noisy > 0, 1, 0),
        "quantile": noisy,
        "softmax": np.digitize(noisy, [-0.5, 0.5]),
        "squared": noisy,
        "poisson": draws.poisson(np.exp(scores / 2)),
        "fractions": 1 / (1 + np.exp(-noisy)),
    }[loss]


def write_libsvm(X, y):
    Path("data.svm").write_text("".join(f"{b} " + " ".join(f"{j + 1}:{v!r}" for j, v in enumerate(a) if v) + "\n" for a, b in zip(X.tolist(), y, strict=True)))


def write_table(path, columns):
    with open(path, "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])


def cells(numbers, spell=repr):
    return [draws.choice(["", "NA", "-"]) if np.isnan(x) else spell(x) for x in np.asarray(numbers).tolist()]


def with_gaps(numbers):
    return np.where(draws.random(numbers.shape) < 0.1, np.nan, numbers)


def libsvm():
    X = draws.normal(size=(300, 12)) * (draws.random((300, 12)) < 0.5)
    for loss in ["logistic", "hinge", "squared-hinge", "softmax", "squared", "quantile", "poisson", "fractions"]:
        write_libsvm(X, labels(loss, X[:, :3].sum(axis=1)))
        graph = Graph(train("data.svm", "--loss " + loss.replace("fractions", "logistic")))
        assert graph.types == {"X": np.float32}
        graph.agrees("data.svm", {"X": X})
    graph.fails({"X": np.where(X > 2, np.nan, X)})
    graph.fails({"X": np.where(X > 2, np.inf, X)})
    graph = Graph(graph.model, "onnx64")
    assert graph.types == {"X": np.float64}
    graph.agrees("data.svm", {"X": X})


def offsets():
    """Years and timestamps, whose terms cancel the intercept or each other."""
    z = draws.normal(size=(300, 2))
    X = z * [3, 3600] + [2015, 1.7e9]
    write_libsvm(X, labels("logistic", z.sum(axis=1)))
    Graph(train("data.svm", "")).agrees("data.svm", {"X": X})
    X = with_gaps(z * 3600 + 1.7e9)
    y = labels("squared", z[:, 0] - z[:, 1])
    write_table("data.csv", {"end": cells(X[:, 0]), "y": y, "start": cells(X[:, 1])})
    graph = Graph(train("data.csv", "--label y --numeric start,end --no-mark-missing"))
    assert graph.metadata["features"] == ["end", "start"]
    graph.agrees("data.csv", {"X": X})
    np.savez("data.npz", X=X, y=y)
    Graph(train("data.npz", "")).agrees("data.npz", {"X": X})
    # Neither the means nor the intercept show that these cancel.
    X = (z[:, :1] - z[:, 0].mean()) * 1e5 + draws.normal(size=(300, 2)) * [30, 0]
    np.savez("data.npz", X=X, y=X[:, 0] - X[:, 1])
    Graph(train("data.npz", "--l2 0")).agrees("data.npz", {"X": X})


def mixed(rows, loss, new):
    """A table as a file spells it, and as a graph takes it."""

    def pick(old, fresh):
        return [str(text) for text in draws.choice(old + fresh * new, rows)]

    z = draws.normal(size=(4, rows))
    seconds = with_gaps(np.round(1.7e9 + 1e5 * z[1]))
    inputs = {
        "Body Mass": with_gaps(4000 + 500 * z[0]),
        "since": seconds / 86400,
        "debt": with_gaps(np.sinh(3 * z[2])),
        "town": pick(
            ["Oslo", "Rio, RJ", 'the "Hague"', "Tromsø", "Århus", "None", "a.c", "", "n/a"],
            [" OSLO\u00a0", "rio,   rj", "TROMSØ", "A\u030arhus", "\u212bRHUS", "Lima", "Århu", "abc", "NONE", " Null ", "\\n", " "],
        ),
        "zip": pick(["00501", "01000", "02134", "01", "001", ""], ["501", "501.0", "1000.", "1", "0501", "7", "-501"]),
        "scores": [f"shop {int(k)}" for k in draws.zipf(1.3, rows)],
        "years": draws.uniform(0.5, 2, rows),
        "base": z[3] / 4,
    }
    table = {name: values if isinstance(values, list) else cells(values) for name, values in inputs.items()}
    table["since"] = cells(seconds, lambda s: datetime.datetime.fromtimestamp(s, datetime.UTC).isoformat())
    table["y"] = labels(loss, z[:3].sum(axis=0) / 2 + (np.array(inputs["town"]) == "Oslo"))
    if loss == "softmax":
        table["y"] = np.array(["low", "middling", "élevé"])[table["y"]]
    return table, inputs


def table():
    for loss, flags in {
        "logistic": "--mark-missing --min-count 3 --cross town:zip --positive=-1",
        "softmax": "--mark-missing --min-count 3 --cross town:scores",
        "squared": "--offset base --cross zip:scores --cross town:zip",
        "hinge": "--mark-missing",
        "quantile": "--quantile 0.9 --offset base",
        "poisson": "--exposure years --offset base --mark-missing",
    }.items():
        write_table("data.csv", mixed(300, loss, False)[0])
        graph = Graph(train("data.csv", f"--label y --loss {loss} --log debt --l2 0.01 {flags}"))
        assert list(graph.types) == ["Body Mass", "since", "debt", "town", "zip", "scores", "years", "base"]
        columns, inputs = mixed(600, loss, True)
        write_table("new.csv", columns)
        graph.agrees("new.csv", inputs)
    for name, bad in [("years", 0), ("years", -1), ("base", np.nan), ("debt", np.inf)]:
        graph.fails(inputs | {name: np.append(inputs[name][1:], bad)})


def curves():
    """Free and bounded curves, slopes and products, in new rows that also lie far outside the old."""

    def bent(rows, loss, new):
        table, inputs = mixed(rows, "squared", new)
        scores = np.nan_to_num(np.sin(inputs["Body Mass"] / 200)) + np.nan_to_num(np.cos(3 * inputs["since"])) + np.abs(4 * inputs["base"])
        scores += np.nan_to_num(np.tanh(inputs["debt"])) + np.tanh(9 * (inputs["years"] - 1))
        for name in ["Body Mass", "debt", "base"] * new:
            inputs[name][:50] *= draws.normal(size=50) * 3
            table[name] = cells(inputs[name])
        return table | {"y": labels(loss, scores - 1)}, inputs

    for loss, flags in {
        "softmax": "--min-count 3 --cross town:debt --cross since:base",
        "logistic": "--monotone years:up --bounds debt:-1:2 --cross base:zip --numeric since",
        "squared": "--no-mark-missing --cross debt:years --cross scores:since",
    }.items():
        write_table("data.csv", bent(1000, loss, False)[0])
        graph = Graph(train("data.csv", f"--label y --loss {loss} --log debt --smooth all {flags}"))
        assert sum("curve" in c for c in json.loads(localsgd("export", graph.model))["table"]["columns"]) >= 4
        columns, inputs = bent(600, loss, True)
        write_table("new.csv", columns)
        graph.agrees("new.csv", inputs)
    graph.fails(inputs | {"base": np.append(inputs["base"][1:], np.inf)})


def missing_words():
    x = np.where(draws.random(300) < 0.2, -999, draws.normal(size=300))
    kinds = ["NA", "7", "-999", "unknown", "b"]
    columns = {"x": [f"{v:.18e}" for v in x], "kind": draws.choice(kinds, 300), "y": labels("squared", np.where(x < -9, 2, x))}
    write_table("data.csv", columns)
    graph = Graph(train("data.csv", "--missing=-999,unknown --mark-missing --categorical kind"))
    columns["kind"] = draws.choice([*kinds, "na", "-999.0", " UNKNOWN", "", "999", "null"], 300)
    write_table("new.csv", columns)
    graph.agrees("new.csv", {"x": x, "kind": columns["kind"].tolist()})


def calendar():
    """Trends that run on and that repeat, in new rows far outside them, and the days between two dates."""

    def columns(first, days, rows):
        seconds = first + np.round(draws.uniform(0, days * 24, rows) * 2) * 1800
        sent, read = with_gaps(seconds), with_gaps(seconds + draws.integers(0, 9000, rows))
        inputs = {"sent": sent / 86400, "read_at": 1000 * read, "row": np.arange(rows) * days / 3}
        table = {name: cells(values) for name, values in inputs.items()}
        table["sent"] = cells(sent, lambda s: datetime.datetime.fromtimestamp(s, datetime.UTC).strftime("%Y-%m-%d %H:%M:%S"))
        return table | {"y": labels("softmax", np.sin(seconds / 5000))}, inputs

    for days, period in [(1, 1), (7, 7), (30, None), (360, 365.25), (900, None)]:
        write_table("data.csv", columns(1.7e9 // 3600 * 3600, days, 1500 if days > 400 else 400)[0])
        graph = Graph(train("data.csv", "--label y --loss softmax --l2 0.01 --time row"))
        stored = json.loads(localsgd("export", graph.model))
        assert stored["table"]["columns"][0]["trend"].get("period") == period and "read_at - sent" in stored["feature_names"]
        for first, span in [(1.7e9 - days * 86400, 4 * days), (6e8, 41000)]:
            table, inputs = columns(first // 3600 * 3600, span, 1500)
            inputs["read_at"] = inputs["sent"] * 86400e3 + 1e5
            write_table("new.csv", table | {"read_at": cells(inputs["read_at"])})
            graph.agrees("new.csv", inputs)
    for name, bad in [("sent", np.inf), ("read_at", 1.7e9), ("row", -np.inf)]:
        graph.fails(inputs | {name: np.append(inputs[name][1:], bad)})


def spellings():
    """Letter cases that stay apart, codes in another format, and names with spaces."""
    old = {
        "Measles ": ["AA", "Aa", "aa", "BB", "Bb", "é", "É"],
        " dose": ["0.1", "0.30000001192092896", "2"],
        "flag": ["True", "False"],
        "ad_id": ["0", "1", "77"],
    }
    new = {
        "Measles ": ["aA", " AA", "Aa\u00a0", "bb", "bB ", "E\u0301", "e\u0301", "c"],
        " dose": ["0.10000000149011612", "0.3", "2.0", "0.2"],
        "flag": ["0", "1", "1.0", "TRUE", "2"],
        "ad_id": ["true", "False", "77.0"],
    }
    columns = {name: draws.choice(texts, 400).tolist() for name, texts in old.items()}
    write_table("data.csv", columns | {"y": draws.normal(size=400)})
    columns = {name: draws.choice(texts + old[name], 400).tolist() for name, texts in new.items()}
    write_table("new.csv", columns)
    for case in ["auto", "keep", "ignore"]:
        graph = Graph(train("data.csv", "--categorical dose,flag --l2 0.01 --case " + case))
        assert list(graph.types) == list(old)
        graph.agrees("new.csv", columns)


def many_categories():
    """More than one block of patterns holds."""
    names = [f"Parish of Saint Kilian in the District {k}" for k in range(400)]
    write_table("data.csv", {"parish": names * 2, "y": draws.normal(size=800)})
    new = [name.upper() for name in names] + ["elsewhere"]
    write_table("new.csv", {"parish": new})
    Graph(train("data.csv", "")).agrees("new.csv", {"parish": new})


def released():
    X = draws.normal(size=(50, 5))
    for model in ["e2e/testdata/v1/runs/fixed-finished/model.npz", "internal/scoring/modelfile/testdata/v1/binary.npz"]:
        graph = Graph(REPOSITORY / model)
        narrow = X[:, : graph.proto.graph.input[0].type.tensor_type.shape.dim[1].dim_value]
        np.savez("new.npz", X=narrow)
        graph.agrees("new.npz", {"X": narrow})
    X = with_gaps(np.abs(X[:, :3]))
    write_table("new.csv", {"zip": cells(X[:, 0]), "density": cells(X[:, 1]), "fee": cells(X[:, 2])})
    Graph(REPOSITORY / "e2e/testdata/v1/table/finished/model.npz").agrees("new.csv", {"X": X})
    towns = draws.choice(["oslo", "Rio", "Lima", ""], 50).tolist()
    write_table("new.csv", {"@x": cells(X[:, 0]), "day": ["1970-01-03"] * 50, "town": towns})
    Graph(REPOSITORY / "internal/scoring/modelfile/testdata/v1/table.npz").agrees("new.csv",
        {"@x": X[:, 0], "day": [2] * 50, "town": towns})


def manual():
    """The manual's examples print what they say."""
    for name in ["model", "credit"]:
        page = (REPOSITORY / f"docs/{name}.md").read_text()
        shell, program = "".join(re.findall("(?s)```sh\n(.*?)```", page)), re.search("(?s)```python\n(.*?)```", page)[1]
        subprocess.run(["bash", "-ec", 'localsgd() { "$0" "$@"; }\n' + shell, BINARY], check=True)
        printed = subprocess.run([sys.executable, "-c", program], check=True, stdout=subprocess.PIPE, text=True).stdout
        assert program.endswith("# " + printed), printed


globals()[CASE]()
