"""The parts of the fairness checks and of the fair candidates."""
