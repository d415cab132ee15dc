"""What a worker runs, by import string: only a job's own process imports the fitting code."""

from app.jobs.duties import Duties

DUTIES = Duties(
    kinds={
        "train": "app.training.job:run",
        "score": "app.batch.jobs:score",
        "evaluate": "app.batch.jobs:evaluate",
    },
    chores=[
        "app.datasets.sweeping:sweep",
        "app.idempotency:forget_old_answers",
    ],
    preload=["polars", "scipy.linalg", "scipy.sparse", "scipy.special"],
)
