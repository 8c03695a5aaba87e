"""Ways in which a table gives the outcome away."""
