"""Times the fastest peer on one task, in the peers' environment."""

import json
import sys
from functools import partial
from pathlib import Path
from timeit import timeit
from typing import Any

import numpy as np
from glum import GeneralizedLinearRegressor, GeneralizedLinearRegressorCV
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LassoCV, LogisticRegression, LogisticRegressionCV, Perceptron, Ridge
from sklearn.model_selection import KFold, PredefinedSplit
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC
from statsmodels.regression.quantile_regression import QuantReg

from benchmarks.data import Array
from benchmarks.fitting.tasks import PROBE, TASKS, measure


def tuned_ridge(x: Array, y: Array) -> Any:
    """One solve a fold for all 20 penalties, which is faster than RidgeCV."""
    penalties, errors = np.geomspace(1e-3, 1e5, 20), np.zeros(20)
    for train, test in KFold(5).split(x):
        ridge = Ridge(penalties, solver="cholesky").fit(x[train], np.tile(y[train, None], 20))
        errors += ((ridge.predict(x[test]) - y[test, None]) ** 2).sum(axis=0)
    return Ridge(penalties[errors.argmin()], solver="cholesky").fit(x, y)


def median_regression(x: Array, y: Array) -> Any:
    """With the loosest tolerance that still brings the loss within 1e-6 of its least."""
    return QuantReg(y, np.c_[np.ones(len(x)), x]).fit(0.5, p_tol=1e-3)


def lasso_path(estimator: Any, x: Array, y: Array) -> Any:
    """On Plainfit's folds and the first three of its four decades of penalties, eight to a decade."""
    scaler = StandardScaler().fit(x)
    z = scaler.transform(x)
    first = np.ceil(8 * np.log10(2 * abs(z.T @ y).max()))
    l1 = np.array([float(f"{10 ** (step / 8):.3g}") for step in first - np.arange(25)])
    folds = PredefinedSplit(np.arange(len(y)) % 5)
    return make_pipeline(scaler, estimator(alphas=l1 / (2 * len(y)), cv=folds).fit(z, y))


def scaled(estimator: Any) -> Any:
    return make_pipeline(StandardScaler(), estimator).fit


FITS = {
    "Least squares": Ridge(0, solver="cholesky").fit,
    "Ridge with cross-validation": tuned_ridge,
    "Logistic": LogisticRegression(solver="newton-cholesky").fit,
    "Logistic with cross-validation": LogisticRegressionCV(
        Cs=10,
        cv=5,
        l1_ratios=(0,),
        solver="newton-cholesky",
        scoring="neg_log_loss",
        use_legacy_attributes=False,
    ).fit,
    "Logistic, wide": scaled(LogisticRegression(solver="newton-cg", tol=1e-7)),
    "Gaussian naive Bayes": GaussianNB(var_smoothing=0).fit,
    "GDA, shared": LinearDiscriminantAnalysis(solver="lsqr").fit,
    "GDA, per class": QuadraticDiscriminantAnalysis(solver="eigen", tol=1e-12).fit,
    "Text naive Bayes": make_pipeline(CountVectorizer(token_pattern=r"\w+"), MultinomialNB()).fit,
    "Perceptron": Perceptron(max_iter=10, tol=None, shuffle=False).fit,
    "Linear SVM": scaled(LinearSVC(loss="hinge", max_iter=100_000)),
    "RBF SVM, C = 1": scaled(SVC(cache_size=2000)),
    "RBF SVM, C = 30": scaled(SVC(C=30, cache_size=2000)),
    "Absolute loss": median_regression,
    "Poisson": GeneralizedLinearRegressor(family="poisson", alpha=0).fit,
}
LASSOS = [
    partial(lasso_path, LassoCV),
    partial(lasso_path, partial(GeneralizedLinearRegressorCV, l1_ratio=1)),
]


def coefficients(fitted: Any) -> Array:
    if isinstance(fitted, Pipeline):
        scaler, standardised = fitted[0], coefficients(fitted[1])
        weights = standardised[1:] / scaler.scale_
        return np.append(standardised[0] - scaler.mean_ @ weights, weights)
    return (
        np.asarray(fitted.params) if hasattr(fitted, "params") else np.append(fitted.intercept_, fitted.coef_)
    )


def scores(fitted: Any) -> Array:
    if not hasattr(fitted, "classes_"):
        weights = coefficients(fitted)
        return np.asarray(weights[0] + x[:PROBE] @ weights[1:])
    if hasattr(fitted, "decision_function"):
        return np.asarray(fitted.decision_function(x[:PROBE]))
    return np.diff(fitted.predict_log_proba(x[:PROBE])).ravel()


if __name__ == "__main__":
    name, *sms = sys.argv[1:]
    x, y = TASKS[name].make(Path(*sms) if sms else None)
    fit = FITS.get(name) or min(LASSOS, key=lambda one: timeit(partial(one, x, y), number=1))
    print(json.dumps(measure(partial(fit, x, y), coefficients if TASKS[name].objective else scores)))
