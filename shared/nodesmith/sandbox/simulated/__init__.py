"""The in-process world, on a virtual clock."""
