"""What may leave the run folder. Checks say all they know, and this room takes out what gives someone away."""
