"""Carries migrations out, one repeatable step at a time."""
