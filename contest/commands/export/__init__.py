"""`split` and `features`: exports for a model of the user's own."""
