"""Search for better settings of the sources, and keep those that prove themselves."""
