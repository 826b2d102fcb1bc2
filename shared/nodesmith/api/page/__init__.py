"""The web page. It is one file, with no script, and loads nothing."""
