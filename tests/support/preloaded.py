"""What the commands would each import."""

import importlib

for name in (
    "cli.main",
    "api.app",
    "api.planning",
    "api.migrating",
    "api.manifests",
    "adapters.wiring",
):
    importlib.import_module(f"nodesmith.{name}")
