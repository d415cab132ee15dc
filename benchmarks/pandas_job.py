"""The whole job as a pandas and scikit-learn script. Its imports are not timed."""

import json
import sys
import time

import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

if __name__ == "__main__":
    start = time.perf_counter()
    x = pd.read_csv(sys.argv[1], engine="pyarrow")
    y = x.pop("label") == "yes"
    encoder = make_column_transformer(
        (StandardScaler(), make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )
    pipeline = make_pipeline(encoder, LogisticRegression(solver="newton-cholesky"))
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    scores = cross_validate(pipeline, x, y, cv=folds, scoring=["accuracy", "neg_log_loss", "roc_auc"])
    chance = pipeline.fit(x, y).predict_proba(x[:1])[0, 1]
    seconds = time.perf_counter() - start
    print(json.dumps({"seconds": seconds, "chance": chance, "roc_auc": scores["test_roc_auc"].mean()}))
