"""The parts of the check of past decisions: its sentences, its figures, and what the conclusions rest on."""
