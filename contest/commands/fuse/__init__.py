"""Blend finished submissions into one."""
