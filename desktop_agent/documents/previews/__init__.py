"""Bounded views of files for the window. These modules run in the worker process."""
