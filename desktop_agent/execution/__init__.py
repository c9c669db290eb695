"""Running commands and snippets on a view of the draft."""
