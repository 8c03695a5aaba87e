"""The site for inspectors and reviewers: its database, accounts and pages."""
