"""Each fit beside its fastest peer."""

import json
import sys
from argparse import Namespace

import numpy as np

from benchmarks.environments import python_of, run_module
from benchmarks.fitting.tasks import TASKS
from benchmarks.report import at_least, figure, print_header, print_row, require_same


def run(options: Namespace) -> None:
    peer_python, sms = python_of("scikit-learn"), [options.sms.resolve()] if options.sms else []
    print_header("Fit", "Size", "Plainfit, s", "Peer, s", "Speed", "Target", "Gap")
    for name, task in TASKS.items():
        if options.only in name:
            peer = json.loads(run_module(peer_python, "benchmarks.fitting.peers", name, *sms))
            ours = json.loads(run_module(sys.executable, "benchmarks.fitting.ours", name, *sms))
            gap = task.gap(np.array(ours["answer"]), np.array(peer["answer"]))
            require_same(name, gap, task.tolerance)
            size = f"{task.rows:,} × {task.columns}" if task.columns else f"{task.rows:,} messages"
            ratio = at_least(peer["seconds"] / ours["seconds"], task.target)
            print_row(name, size, figure(ours["seconds"]), figure(peer["seconds"]), *ratio, f"{gap:.0e}")
