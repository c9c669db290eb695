"""Parsing grids of cells into typed tables."""
