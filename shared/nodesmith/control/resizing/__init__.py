"""Rightsizing in a running cluster: sampling usage, and changing the workloads that ask for it."""
