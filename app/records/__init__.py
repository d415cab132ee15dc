"""What is kept of predictions: the rows that came with an id, and daily sums over all."""
