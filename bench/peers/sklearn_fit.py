"""From a LIBSVM file to weights with scikit-learn, as a process of its own: FILE METHOD PASSES OUT."""

import sys

import numpy as np
from sklearn.datasets import load_svmlight_file
from sklearn.linear_model import LogisticRegression, SGDClassifier

L2 = 1e-4


def main(path: str, method: str, passes: str, out: str) -> None:
    sparse, y = load_svmlight_file(path, dtype=np.float32)
    # Dense, centred rows and an average of the second half are what suit it best here.
    x = sparse.toarray()
    centre = x.mean(axis=0)
    x -= centre
    if method == "sgd":
        half = int(passes) * len(y) // 2
        model = SGDClassifier("log_loss", alpha=L2, learning_rate="constant", eta0=0.015, average=half, max_iter=int(passes), tol=None, random_state=1)
    else:
        model = LogisticRegression(C=1 / (L2 * len(y)), max_iter=int(passes))
    model.fit(x, y)
    np.save(out, np.append(model.coef_[0], model.intercept_[0] - model.coef_[0] @ centre))


if __name__ == "__main__":
    main(*sys.argv[1:])
