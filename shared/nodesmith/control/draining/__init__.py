"""The drain that every move goes through, a step at a time."""
