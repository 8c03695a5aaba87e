"""One check a file. Each has a function `check(evidence)` that returns a Result or raises Skip."""
