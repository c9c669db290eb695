"""The dialogs for diagnostics and for unexpected errors."""
