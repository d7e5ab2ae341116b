"""The commands of a contest that gives the rows to rank."""
