"""Typing columns: from cells as any format gives them to numbers, levels, flags and times."""
