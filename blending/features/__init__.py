"""The features of items, and of a query's candidates."""
