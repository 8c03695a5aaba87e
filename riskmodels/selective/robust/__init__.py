"""What holds without the selection model's shape: how far the table is from it, and the yield test for groups."""
