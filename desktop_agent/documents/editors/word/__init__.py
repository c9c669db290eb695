"""Editing of Word files by patching their XML. Text replacement also covers PowerPoint. It runs in the worker."""
