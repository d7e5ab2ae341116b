"""Arrays in, scores out: the dataset, kernels, sources, filters and rating models."""
