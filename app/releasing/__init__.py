"""Training again on what has come in since, and promoting the result only if it is better."""
