"""Detection and repair of content that a rewritten document has lost. It runs in the worker."""
