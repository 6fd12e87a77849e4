"""Reading and writing files. Each format has a folder, and a line in `registry`."""
