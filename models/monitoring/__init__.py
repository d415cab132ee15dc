"""A deployed model's traffic and outcomes as sums, and what is worth an alert in them."""
