"""What inspectors work with: the queue, one record with its verdict, and workbooks."""
