"""What the function app's triggers call, and the Python API."""
