"""Language models and their set-up."""
