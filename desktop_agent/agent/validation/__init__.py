"""Rules that validate the model's steps and answers."""
