"""The other commands, as a library."""
