"""Score and check finished submissions, with whatever a config says about their layout."""
