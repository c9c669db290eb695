"""The context that is built for a request before the model is queried."""
