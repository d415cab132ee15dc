"""A model, with its preprocessing, in forms that other systems run."""
