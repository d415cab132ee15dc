"""After deployment: outcomes, records, and how a model is doing."""
