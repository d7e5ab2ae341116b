"""Rank the rows that each request shows."""
