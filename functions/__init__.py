"""The function app's bindings. The work is done in the `nodesmith` package."""
