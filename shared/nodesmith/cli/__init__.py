"""The `nodesmith` command."""
