"""Rewrites older and AWS forms of Karpenter's objects for AKS. No I/O."""
