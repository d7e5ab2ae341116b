"""The models that order candidates, their losses and their training rows."""
