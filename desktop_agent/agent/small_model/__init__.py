"""The strategy for models that cannot call tools natively."""
