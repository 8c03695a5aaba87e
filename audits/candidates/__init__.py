"""One candidate a file. Each has a function `fit(training)` that returns a Fit or raises Skip."""
