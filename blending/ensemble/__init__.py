"""Many finished entries to one: votes without a key, and a learned ranker with one."""
