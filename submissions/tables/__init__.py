"""Read any table or list file as columns that remember their lines."""
