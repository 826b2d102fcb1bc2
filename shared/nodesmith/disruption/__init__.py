"""Which nodes may be removed, and when. No I/O."""
