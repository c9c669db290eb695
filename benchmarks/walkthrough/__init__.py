"""A user's session in the real window: file 30 documents, correct three rows, tabulate, ask, undo, and reuse a rule."""
