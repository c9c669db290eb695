"""Typed operations on documents and tables, shared by plans, scripts and tools."""
