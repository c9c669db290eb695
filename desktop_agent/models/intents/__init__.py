"""A linear classifier that says what a request asks for. `scripts/intents` holds its training data."""
