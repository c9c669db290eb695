"""Patching .xlsx and .xlsm packages in place. These modules run in the worker process."""
