"""Score a ranker on held-out users, and estimate the targets' score from that."""
