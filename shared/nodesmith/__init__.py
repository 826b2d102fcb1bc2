"""Node auto-provisioning for Azure Kubernetes Service.

The names in `__all__` are the Python API, and keep working in later releases. Every submodule is
internal, and may change.
"""

from nodesmith.api.public import (
    check_migration,
    consolidate,
    convert,
    explain,
    lint,
    plan,
    rightsize,
)
from nodesmith.errors import InputError, NodesmithError

__all__ = [
    "InputError",
    "NodesmithError",
    "__version__",
    "check_migration",
    "consolidate",
    "convert",
    "explain",
    "lint",
    "plan",
    "rightsize",
]
__version__ = "0.1.0"
