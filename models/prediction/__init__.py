"""From a model and rows to answers, with no knowledge of how they travel."""
