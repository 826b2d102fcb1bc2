"""Connecting a cluster, disconnecting it, and checking it. A person's identity does these."""
