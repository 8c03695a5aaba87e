"""The table as the audit sees it: its records, their split, and what earlier runs left."""
