"""Reading and writing the formats that people keep."""
