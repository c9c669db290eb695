"""Text extraction, one module per format family."""
