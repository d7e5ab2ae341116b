"""The job of a top-N contest: fit sources, learn a blend on hold-outs, and list the targets."""
