"""`desktop-agent --benchmark`: a short suite of tasks, run on the user's own model."""
