"""YAML, JSON and CSV text into the model. No I/O."""
