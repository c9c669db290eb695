"""Routines in the window."""
