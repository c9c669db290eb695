"""Where commands and code run."""
