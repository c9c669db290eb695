"""The folder: its files and its history."""
