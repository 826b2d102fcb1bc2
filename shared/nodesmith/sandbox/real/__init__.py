"""The world of real parts: a Kubernetes control plane, Azurite and the Azure SDKs."""
