"""Measures of a score: how well it ranks, how it treats groups, and what acting on it finds."""
