"""Outside data, such as Karpenter's own CRDs, is used when it lies beside the checkout."""

from pathlib import Path

ROOT = Path(__file__).parents[2]


def folder(name):
    path = ROOT.parent / "shared" / name
    return path if path.is_dir() else None
