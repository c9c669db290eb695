"""Building the packages: one app folder, wrapped in the way that each system expects."""
