"""Runs Plainfit beside its peers and prints the ratios. Needs Linux, two idle cores and wrk."""

import argparse
import platform
import signal
from pathlib import Path

import psutil

from benchmarks import growth, isolation, learning, monitoring, one_pass, uploading, whole_job
from benchmarks.accuracy import compare as accuracy
from benchmarks.fitting import compare as fitting
from benchmarks.serving import compare as serving

PARTS = {
    "fitting": fitting.run,
    "accuracy": accuracy.run,
    "serving": serving.run,
    "isolation": isolation.run,
    "uploading": uploading.run,
    "job": whole_job.run,
    "learning": learning.run,
    "monitoring": monitoring.run,
    "one-pass": one_pass.run,
    "growth": growth.run,
    "huge": growth.run_huge,
}

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument(
    "parts", nargs="*", metavar="part", help=f"of {', '.join(PARTS)}; by default all but huge"
)
parser.add_argument("--only", default="", help="only the rows whose name holds this")
parser.add_argument("--sms", type=Path, help="the SMS Spam Collection; by default, made-up messages")
parser.add_argument("--data", type=Path, help="a folder of the public files named in docs/performance.md")
options = parser.parse_args()
if unknown := set(options.parts) - set(PARTS):
    parser.error(f"no such part: {', '.join(unknown)}")

signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the servers are stopped
memory = psutil.virtual_memory().total / 2**30
print(f"Python {platform.python_version()}, {psutil.cpu_count()} cores, {memory:.0f} GiB")
for part in options.parts or [*PARTS][:-1]:
    print(f"\n## {part}\n")
    PARTS[part](options)
