"""The document viewer. It is imported on first use."""
