"""What the contract, the shift check and the candidates that resist shift have in common."""
