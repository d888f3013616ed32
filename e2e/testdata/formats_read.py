"""Opens converted files and models with NumPy and SciPy, and repeats what predict printed."""

import json

import numpy as np
from scipy import sparse, special, stats

table, model = np.load("table.npz"), np.load("table/model.npz")
meta = json.loads(model["meta.json"])
assert table["X"].tolist() == [[1, 0, 1, 0], [2.5, 1, 0, 1], [4, 0, 0, 1]], table["X"]
assert table["y"].tolist() == ["été", "winter", "spring"] and table["sample_weight"].tolist() == [1, 2, 1]
assert meta["labels"] == ["spring", "winter", "été"] and model["coef"].shape == (3, 4)
expected = special.softmax(table["X"] @ model["coef"].T + model["intercept"], axis=1)
np.testing.assert_allclose(np.loadtxt("table.txt", delimiter=","), expected, rtol=1e-12)

X, y, model = sparse.load_npz("sparse.npz"), np.load("sparse.npz")["y"], np.load("sparse/model.npz")
X.check_format(full_check=True)
scores = X @ model["coef"][0] + model["intercept"]
np.testing.assert_allclose(np.loadtxt("sparse.txt"), special.expit(scores), rtol=1e-12)
auc = stats.mannwhitneyu(scores[y > 0], scores[y < 0]).statistic / (np.sum(y > 0) * np.sum(y < 0))
print(f"accuracy {100 * np.mean((scores > 0) == (y > 0)):.2f}%, AUC {auc:.4f}, loss {np.mean(np.logaddexp(0, -y * scores)):.6g} on 400 labelled rows")
