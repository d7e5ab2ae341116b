"""Blend rating models, and validate the blend."""
