"""Whether current rows come from the same population as the reference rows."""
