"""Node auto-provisioning for Azure Kubernetes Service.

The names in `__all__` are the Python API, and keep working in later releases. Every submodule is
internal, and may change.
"""

import os
from collections.abc import Iterable
from typing import Any

from nodesmith.errors import InputError, NodesmithError

__all__ = ["InputError", "NodesmithError", "__version__", "plan"]
__version__ = "0.1.0"

_Path = str | os.PathLike[str]


def plan(
    files: _Path | Iterable[_Path] = (),
    *,
    catalog: _Path | None = None,
    region: str | None = None,
    node_model: str | None = None,
    kubeconfig: _Path | None = None,
    context: str | None = None,
) -> dict[str, Any]:
    """What `nodesmith plan -o json` prints, as a dict. The arguments are that command's flags.

    Raises InputError for bad input, and NodesmithError if the cluster cannot be read.
    """
    from nodesmith.api.planning import plan_inputs
    from nodesmith.model.snapshot import NodeModel

    if node_model not in (None, *NodeModel):
        raise InputError(f"node_model is {node_model!r}; it must be 'nap' or 'agent-pool'")
    paths = [files] if isinstance(files, str | os.PathLike) else files
    return plan_inputs(
        [os.fspath(path) for path in paths],
        os.fspath(catalog) if catalog else None,
        region,
        NodeModel(node_model) if node_model else None,
        os.fspath(kubeconfig) if kubeconfig else None,
        context,
    ).to_json()
