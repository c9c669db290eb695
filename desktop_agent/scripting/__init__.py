"""Short Python scripts over plain helpers, run in a contained interpreter. They need no sandbox."""
