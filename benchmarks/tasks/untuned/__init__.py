"""Held-out suites. Do not read or tune on these tasks: run them for final figures only."""
