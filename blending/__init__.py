"""Many scored lists to one: groups, features and the blenders."""
