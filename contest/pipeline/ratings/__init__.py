"""Rating contests: folds, cached predictions, the stored blend and the commands."""
