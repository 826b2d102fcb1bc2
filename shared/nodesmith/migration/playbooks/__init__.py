"""One module for each kind of goal."""
