"""The HTTP API for runbooks. docs/api.md describes it."""
