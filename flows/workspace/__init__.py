"""What the workspace keeps: run folders, baselines, provenance and signatures."""
