"""Uploads, fits, learning, predictions and outcomes, while processes are killed and the database restarts."""

import argparse
import tempfile
from pathlib import Path

from tests.soak.chaos import soak
from tests.support.postgres import Postgres

if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m tests.soak", description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--restarts", type=int, default=3)
    parser.add_argument("--seed", type=int, default=0)
    with Postgres() as postgres, tempfile.TemporaryDirectory() as folder:
        counts = soak(postgres, Path(folder), **vars(parser.parse_args()))
    print("Nothing acknowledged was lost or doubled.")
    print(", ".join(f"{name}: {count}" for name, count in sorted(counts.items())))
