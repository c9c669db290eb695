"""The user's folder: the jail, drafts, landing and undo."""
