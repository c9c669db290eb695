"""Builders, checks and fixtures that the document suites share."""
