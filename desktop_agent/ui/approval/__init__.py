"""Showing changes, and asking about them."""
