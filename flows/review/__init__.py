"""The inspectors' review app: its database, accounts, pages and workbooks."""
