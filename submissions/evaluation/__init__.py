"""Metrics, rules and significance tests."""
