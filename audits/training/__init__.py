"""Fitting the candidates, picking the challenger, and the gate that it must pass."""
