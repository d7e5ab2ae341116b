"""Facts from outside the contest's own files."""
