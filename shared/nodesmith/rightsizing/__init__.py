"""Recommends requests from what containers use, and says what that would save."""
