"""Holds coefficients.csv to statsmodels'."""

import json

import numpy as np
import pandas as pd
import statsmodels.api as sm
from common import CASE, as_json, close, draws, localsgd, write_libsvm
from scipy import special, stats

ROWS = 3000
LOG = sm.families.links.Log()


def customers():
    """Columns of unlike sizes, one far from zero and two correlated, and categories of which one is rare."""
    age = draws.normal(45, 12, ROWS)
    table = pd.DataFrame({"age": age, "income": 1500 * age + draws.normal(0, 9000, ROWS), "year": draws.integers(2015, 2025, ROWS)})
    table["plan"] = draws.choice(["pro", "basic", "team"], ROWS)
    table["town"] = draws.choice(["oslo", "lima", "bern", "rome"], ROWS, p=[0.6, 0.3, 0.02, 0.08])
    score = 0.03 * age - 1e-5 * table.income + 0.05 * (table.year - 2020) + 0.4 * (table.plan == "pro") - 0.5 * (table.town == "lima") - 0.5
    return table, score.to_numpy()


def design(table):
    x = pd.get_dummies(table, prefix_sep="=", drop_first=True).astype(float)
    x.insert(0, "intercept", 1.0)
    return x


def train(arguments, ranks=0):
    summary = as_json(f"train {arguments} --std-errors --out run --force", ranks)
    return pd.read_csv("run/coefficients.csv", dtype={"feature": str}).set_index("feature"), summary


def agree(got, fitted):
    """Far closer than the 0.01 standard errors and 0.1% that are promised."""
    assert sorted(got.index) == sorted(fitted.params.index), got
    names = fitted.params.index
    got, errors, ends = got.loc[names], fitted.bse[names], fitted.conf_int().loc[names]
    for ours, theirs in ((got.coef, fitted.params[names]), (got.low, ends[0]), (got.high, ends[1])):
        assert (abs(ours - theirs) < 1e-4 * errors).all(), (ours, theirs)
    close("std_error", got.std_error, errors, 1e-5)
    close("p", got.p, fitted.pvalues[names], 1e-3)
    close("z", got.z, got.coef / got.std_error)


def glm(y, x, family, **others):
    return sm.GLM(y, x, family, **others).fit(tol=1e-12, tol_criterion="params")


def compare(table, y, flags, fitted, **others):
    table.assign(**others, y=y).to_csv("data.csv", index=False)
    for ranks in (0, 3):
        got, summary = train(f"data.csv --l2 0 {flags}", ranks)
        agree(got, fitted)
        about = summary["std_errors"]
        assert summary["converged"] and "warnings" not in about and about["reference_levels"] == ["plan=basic", "town=bern"], summary
        close("dispersion", about.get("dispersion", 1), fitted.scale, 1e-6)
        close("residual_df", about["residual_df"], fitted.df_resid)
    saved = np.array(localsgd("predict run/model.npz data.csv" + " --proba" * (summary["data"]["classes"] == 2)).stdout.split(), dtype=float)
    close("predictions", saved, fitted.fittedvalues, 1e-6)


def logistic():
    table, score = customers()
    x, y, trials = design(table), draws.binomial(1, special.expit(score)), draws.integers(1, 9, ROWS)
    compare(table, y, "", glm(y, x, sm.families.Binomial()))
    shares = draws.binomial(trials, special.expit(score)) / trials
    compare(table, shares, "--loss logistic --weight trials", glm(shares, x, sm.families.Binomial(), var_weights=trials), trials=trials)


def least_squares():
    table, score = customers()
    w = draws.uniform(0.5, 20, ROWS)
    x, y = design(table), 1e5 * (score + draws.normal(size=ROWS) / np.sqrt(w))
    compare(table, y, "", sm.OLS(y, x).fit())
    compare(table, y, "--weight w", sm.WLS(y, x, weights=w).fit(), w=w)
    # Longley's 16 rows are the usual test of accuracy, and few enough for Student's t to matter.
    longley = sm.datasets.longley.load_pandas()
    longley.exog.assign(y=longley.endog).to_csv("longley.csv", index=False)
    agree(train("longley.csv --l2 0 --loss squared")[0], sm.OLS(longley.endog, design(longley.exog)).fit())


def counts():
    table, score = customers()
    x, years = design(table), draws.uniform(0.1, 3, ROWS)
    y = draws.poisson(years * np.exp(score))
    compare(table, y, "--loss poisson --exposure years", glm(y, x, sm.families.Poisson(), exposure=years), years=years)
    y = draws.poisson(5 * np.exp(score + draws.normal(size=ROWS)))
    table.assign(y=y).to_csv("data.csv", index=False)
    got, summary = train("data.csv --loss poisson --covariance model")
    fitted = glm(y, x, sm.families.Poisson())
    agree(got, fitted)
    about = train("data.csv --loss poisson")[1]["std_errors"]
    assert (summary["std_errors"]["covariance"], about["covariance"]) == ("information", "quasi")
    close("dispersion", about["dispersion"], fitted.pearson_chi2 / fitted.df_resid, 1e-6)


def amounts():
    table, score = customers()
    x, w = design(table), draws.uniform(0.5, 3, ROWS)
    y = draws.gamma(2, 400 * np.exp(score))
    compare(table, y, "--loss gamma", glm(y, x, sm.families.Gamma(LOG)))
    y = 50 * draws.gamma(draws.poisson(np.exp(score)))
    compare(table, y, "--loss tweedie --tweedie-power 1.3 --weight w", glm(y, x, sm.families.Tweedie(LOG, 1.3), var_weights=w), w=w)


def sparse():
    """More features than a block of the factorisation, with an empty one and a copy among them."""
    x = draws.normal(size=(ROWS, 150)) * (draws.random((ROWS, 150)) < 0.1)
    x[:, 9], x[:, 99] = 0, x[:, 3] - 2 * x[:, 70]
    y = draws.binomial(1, special.expit(x @ draws.normal(0, 0.3, 150)))
    write_libsvm("data.svm", x, y)
    table = pd.DataFrame(x, columns=[str(j + 1) for j in range(150)]).drop(columns=["10", "100"])
    for flags, ranks, columns in (("--threads 2", 0, design(table)), ("--no-intercept", 2, table), ("--precision 32", 2, design(table))):
        got, summary = train(f"data.svm --l2 0 {flags}", ranks)
        assert summary["data"]["storage"] == "sparse" and summary["std_errors"]["collinear"] == ["10", "100"], summary
        assert '"10" is constant; "100" follows from "4", "71".' in summary["std_errors"]["warnings"][0], summary
        assert got.std_error[["10", "100"]].isna().all() and (got.coef[["10", "100"]] == 0).all()
        agree(got.drop(["10", "100"]), glm(y, columns, sm.families.Binomial()))


def softmax():
    table, score = customers()
    y = np.argmax(np.c_[score, -score, 0 * score] + draws.gumbel(size=(ROWS, 3)), axis=1)
    table.assign(y=np.array(["a", "b", "c"])[y]).to_csv("data.csv", index=False)
    got, _ = train("data.csv --l2 0", 2)
    fitted = sm.MNLogit(y, design(table)).fit(disp=False)
    for k, name in enumerate("bc"):
        ours = got[got["class"] == name].loc[fitted.params.index]
        assert (abs(ours.coef - fitted.params[k]) < 1e-4 * fitted.bse[k]).all()
        close("std_error", ours.std_error, fitted.bse[k], 1e-5)


def awkward_categories():
    table, score = customers()
    y = draws.binomial(1, special.expit(score))
    table.assign(y=y).to_csv("data.csv", index=False)
    x = design(table).drop(columns="intercept").assign(**{"plan=basic": 1.0 * (table.plan == "basic")})
    agree(train("data.csv --l2 0 --no-intercept")[0], glm(y, x, sm.families.Binomial()))

    table.assign(plan=table.plan.replace("team", ""), y=y).to_csv("data.csv", index=False)
    x = design(table)
    for flag in ("--mark-missing", "--no-mark-missing"):
        agree(train(f"data.csv {flag}")[0], glm(y, x.rename(columns={"plan=team": "plan (missing)"}), sm.families.Binomial()))

    # No customer in Rome leaves. The other coefficients are those of the other rows.
    rome = (table.town == "rome").to_numpy()
    table.assign(y=y * ~rome).to_csv("data.csv", index=False)
    for flags in ("", "--tol 1e-14"):
        got, summary = train(f"data.csv --l2 0 {flags}")
        assert summary["std_errors"]["unbounded"] == ["town=rome"] and np.isnan(got.p["town=rome"]), summary
        agree(got.drop("town=rome"), glm(y[~rome], x[~rome].drop(columns="town=rome"), sm.families.Binomial()))


def rare_words():
    """Many rare features are seen with one label only, and the rows that have several run off far faster than the rest."""
    x = np.c_[draws.normal(size=(ROWS, 3)), draws.random((ROWS, 40)) < 0.01]
    y, sure = draws.binomial(1, special.expit(x[:, :3] @ [1, -1, 0.5])), x[:, 3:].any(axis=1)
    x[:, 3:] *= draws.choice([1, 100], size=(ROWS, 40), p=[0.05, 0.95])
    x[np.flatnonzero(x[:, 3])[0], 4] = -20
    write_libsvm("data.svm", x, y * ~sure)
    got, summary = train("data.svm --l2 0", 2)
    assert summary["std_errors"]["unbounded"] == [str(j) for j in range(4, 44)], summary
    agree(got[:4], glm(y[~sure], design(pd.DataFrame(x[~sure, :3], columns=["1", "2", "3"])), sm.families.Binomial()))


def sandwiches():
    """The firms differ in size, each has an effect of its own, and their rows are scattered over the ranks."""
    table, score = customers()
    firm = (400 * draws.random(ROWS) ** 2).astype(int)
    x, w, score = design(table), draws.uniform(0.5, 3, ROWS), score + draws.normal(0, 0.5, 400)[firm]
    families = sm.families
    for flags, y, family, weights in (
        ("", score + draws.normal(size=ROWS) * table.age / 40, families.Gaussian(), None),
        ("", draws.binomial(1, special.expit(score)), families.Binomial(), None),
        ("--loss gamma --weight w", draws.gamma(2, np.exp(score)), families.Gamma(LOG), w),
    ):
        table.assign(**({} if weights is None else {"w": w}), firm=[f"f{k}" for k in firm], y=y).to_csv("data.csv", index=False)
        model = sm.GLM(y, x, family, var_weights=weights)
        exactly = {"method": "newton", "start_params": glm(y, x, family, var_weights=weights).params}
        agree(train(f"data.csv {flags} --ignore firm --covariance robust", 3)[0], model.fit(**exactly, cov_type="HC0"))
        for ranks in (0, 3):
            got, summary = train(f"data.csv {flags} --group firm --covariance cluster", ranks)
            agree(got, model.fit(**exactly, cov_type="cluster", cov_kwds={"groups": firm}, use_t=True))
            stored = json.loads(np.load("run/model.npz")["meta.json"])["std_errors"]
            assert stored["clusters"] == summary["std_errors"]["clusters"] == len(set(firm)) and stored["covariance"] == "cluster", stored
            close("stored", [term["std_error"] for term in stored["terms"]], got.std_error)


def clustered_classes():
    """Sparse rows under softmax. Some clusters use most of the features, and some few."""
    x = draws.normal(size=(ROWS, 60)) * (draws.random((ROWS, 60)) < 0.05)
    y, group = np.argmax(x[:, :3] + draws.gumbel(size=(ROWS, 3)), axis=1), (2000 * draws.random(ROWS) ** 3).astype(int)
    write_libsvm("data.svm", x, [f"{label} qid:{k + 1}" for label, k in zip(y, group, strict=True)])
    model = sm.MNLogit(y, sm.add_constant(x))
    fitted = model.fit(disp=False)
    scores, inverse = model.score_obs(fitted.params), fitted.cov_params()
    sums = pd.DataFrame(scores).groupby(group).sum().to_numpy()
    correction = len(sums) / (len(sums) - 1) * (ROWS - 1) / (ROWS - len(inverse))
    for flags, noise in (("robust", scores.T @ scores), ("cluster --group qid", correction * sums.T @ sums)):
        got, summary = train(f"data.svm --loss softmax --covariance {flags}", 3)
        assert summary["data"]["storage"] == "sparse"
        close(flags, got.std_error, np.sqrt(np.diag(inverse @ noise @ inverse)), 1e-5)


def by_formula():
    """statsmodels has no errors under a penalty, and other ones for Huber's loss."""
    table, score = customers()
    table, y = table[["age", "plan"]], score + draws.standard_t(3, ROWS)
    table.assign(y=y).to_csv("data.csv", index=False)

    x = np.c_[np.ones(ROWS), pd.get_dummies(table).astype(float)]
    inverse = np.linalg.inv(x.T @ x + ROWS * 0.2 * np.diag([0, 1, 1, 1, 1]))
    weights, freedom = inverse @ x.T @ y, ROWS - np.trace(inverse @ x.T @ x)
    contrasts = np.array([[1, 0, 1, 0, 0], [0, 1, 0, 0, 0], [0, 0, -1, 1, 0], [0, 0, -1, 0, 1]])
    got, summary = train("data.csv --l2 0.2 --scale none", 2)
    got = got.loc[design(table).columns]
    close("ridge", got.coef, contrasts @ weights)
    close("its errors", got.std_error, np.sqrt(np.diag(contrasts @ inverse @ contrasts.T) * np.sum((y - x @ weights) ** 2) / freedom))
    (warning,) = summary["std_errors"]["warnings"]
    assert "p-values are not valid tests" in warning and summary["gap_bound"] < 1e-12, summary

    x = design(table).to_numpy()
    got = train("data.csv --loss huber --huber-delta 1", 2)[0].loc[design(table).columns]
    residuals = y - x @ got.coef.to_numpy()
    slopes, inside = np.clip(residuals, -1, 1), x[abs(residuals) <= 1]
    assert abs(x.T @ slopes).max() < 1e-7
    inverse = np.linalg.inv(inside.T @ inside)
    close("sandwich", got.std_error, np.sqrt(np.diag(inverse @ (x.T * slopes**2) @ x @ inverse)))
    close("p", got.p, 2 * stats.norm.sf(abs(got.z)))


globals()[CASE]()
