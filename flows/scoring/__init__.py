"""Giving rows a risk with a stored model, and writing the result."""
