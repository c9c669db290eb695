"""What the app keeps in its data folder."""
