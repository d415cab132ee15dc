"""Writes a model repository for MLServer, set up for its best speed on one core."""

import json
import sys
from pathlib import Path

import joblib
from sklearn.linear_model import LogisticRegression

from benchmarks import data

if __name__ == "__main__":
    folder, http, grpc, metrics = Path(sys.argv[1]), *map(int, sys.argv[2:])
    model = LogisticRegression(solver="newton-cholesky", tol=1e-10).fit(*data.classification(5000, 30))
    joblib.dump(model, folder / "model.joblib")
    ports = {"http_port": http, "grpc_port": grpc, "metrics_port": metrics}
    server = {
        "host": "127.0.0.1",
        "parallel_workers": 0,
        "debug": False,
        "metrics_dir": str(folder / "metrics"),
    }
    (folder / "settings.json").write_text(json.dumps(server | ports))
    runtime = {"implementation": "mlserver_sklearn.SKLearnModel", "parameters": {"uri": "model.joblib"}}
    (folder / "model-settings.json").write_text(json.dumps({"name": "churn"} | runtime))
