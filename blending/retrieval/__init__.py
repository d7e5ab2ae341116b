"""Retrieve candidates from every source, and fuse them into one list a query."""
