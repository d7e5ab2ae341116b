"""The shapes that data takes: the dataset, histories, matrices and scored lists."""
