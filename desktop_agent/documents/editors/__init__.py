"""In-place edits of existing documents."""
