"""Execution on a provider's machines."""
