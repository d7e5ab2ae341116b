"""All that is kept under `--out`."""
