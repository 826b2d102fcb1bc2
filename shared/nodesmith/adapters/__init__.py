"""The ports, implemented on Kubernetes, Azure and the file system."""
