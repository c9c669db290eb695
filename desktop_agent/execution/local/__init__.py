"""Execution on this computer."""
