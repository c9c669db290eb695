"""Plain data and rules shared by every layer. No Qt and no I/O."""
