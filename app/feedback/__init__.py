"""Learning and forgetting rows, without a job or a dataset."""
