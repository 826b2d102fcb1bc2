"""Finds what will not work as its author meant. No I/O."""
