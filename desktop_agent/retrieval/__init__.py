"""The passage index and ranking."""
