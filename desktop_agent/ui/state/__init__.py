"""What the window shows, apart from how. Widgets draw these objects and call their methods."""
