"""The whole job as a pandas and scikit-learn script. Its imports are not timed.

As a `pipeline` it learns the scaling and the levels anew in each fold, as Plainfit does. As a `shortcut` it
learns them once from all rows, which is quicker and lets the held-out rows take part.
"""

import json
import sys
import time

import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

if __name__ == "__main__":
    path, style, solver = sys.argv[1:]
    start = time.perf_counter()
    x = pd.read_csv(path, engine="pyarrow")
    y = (x.pop("label") == "yes").to_numpy()
    numbers, model = x.select_dtypes("number"), LogisticRegression(solver=solver)
    if style == "pipeline":
        scaler = StandardScaler(), numbers.columns
        model = make_pipeline(make_column_transformer(scaler, remainder=OneHotEncoder()), model)
    else:
        x[numbers.columns] = (numbers - numbers.mean()) / numbers.std(ddof=0)
        x = pd.get_dummies(x, dtype=float).to_numpy()
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    scores = cross_validate(model, x, y, cv=folds, scoring=["accuracy", "neg_log_loss", "roc_auc"])
    chance = model.fit(x, y).predict_proba(x[:1])[0, 1]
    seconds = time.perf_counter() - start
    print(json.dumps({"seconds": seconds, "chance": chance, "roc_auc": scores["test_roc_auc"].mean()}))
