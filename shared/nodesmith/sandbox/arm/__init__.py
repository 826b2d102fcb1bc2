"""An emulator of the parts of Azure that nodesmith calls."""
