"""Recognise, read and write submissions and keys."""
