"""Jobs that run a version over a whole dataset."""
