"""Chooses new nodes for lots of pods, by price. docs/architecture.md outlines the method."""
