"""Running a task: the loop, the approval gate, call formats and validation."""
