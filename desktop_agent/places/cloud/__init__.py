"""Cloud sandboxes. Each module imports its SDK only when the first machine is asked for."""
