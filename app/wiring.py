"""What a worker runs, by import string: only a job's own process imports the fitting code."""

from app.jobs.duties import Duties

DUTIES = Duties(
    kinds={
        "train": "app.training.job:run",
    },
    chores=[
        "app.idempotency:forget_old_answers",
    ],
    preload=["polars", "scipy.linalg", "scipy.sparse", "scipy.special"],
)
