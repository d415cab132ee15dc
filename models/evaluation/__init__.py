"""How good a model is: splits, metrics, calibration, drift, and the search of `auto`."""
