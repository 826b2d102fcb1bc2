"""The Python API. Each function takes its command's flags, and returns what `-o json` prints.

They raise InputError for bad input, and NodesmithError if a cluster cannot be read. Each imports
what it needs when it is called, because every import of the package passes through here.
"""

import os
from collections.abc import Iterable
from datetime import datetime
from typing import TYPE_CHECKING, Any

from nodesmith.errors import InputError

if TYPE_CHECKING:
    from nodesmith.api.inputs import Inputs

_Path = str | os.PathLike[str]
_Paths = _Path | Iterable[_Path]


def plan(
    files: _Paths = (),
    *,
    catalog: _Path | None = None,
    region: str | None = None,
    node_model: str | None = None,
    kubeconfig: _Path | None = None,
    context: str | None = None,
) -> dict[str, Any]:
    """The nodes that the pending pods need, and what they cost."""
    from nodesmith.api.planning import plan_with_advice

    inputs = _inputs(files, catalog, region, node_model, kubeconfig, context)
    return plan_with_advice(inputs.snapshot()).to_json()


def explain(
    pod: str,
    files: _Paths = (),
    *,
    namespace: str | None = None,
    catalog: _Path | None = None,
    region: str | None = None,
    node_model: str | None = None,
    kubeconfig: _Path | None = None,
    context: str | None = None,
    now: datetime | None = None,
) -> dict[str, Any]:
    """What one pod gets, or what blocks it. For `node/NAME`, what keeps that node."""
    from nodesmith.api.consolidating import explain_node_in, node_named
    from nodesmith.api.planning import explain_pod

    inputs = _inputs(files, catalog, region, node_model, kubeconfig, context)
    if node := node_named(pod):
        return explain_node_in(inputs, node, now)
    return explain_pod(inputs.snapshot(), pod, namespace)


def consolidate(
    files: _Paths = (),
    *,
    catalog: _Path | None = None,
    region: str | None = None,
    node_model: str | None = None,
    kubeconfig: _Path | None = None,
    context: str | None = None,
    spot_to_spot: bool = False,
    with_drift: bool = False,
    now: datetime | None = None,
) -> dict[str, Any]:
    """The moves that make a running cluster cheaper, and what keeps the other nodes."""
    from nodesmith.api.consolidating import consolidation, situation_of

    inputs = _inputs(files, catalog, region, node_model, kubeconfig, context)
    return consolidation(situation_of(inputs, now, spot_to_spot, with_drift))


def rightsize(
    files: _Paths = (),
    *,
    catalog: _Path | None = None,
    region: str | None = None,
    kubeconfig: _Path | None = None,
    context: str | None = None,
    now: datetime | None = None,
) -> dict[str, Any]:
    """Better requests, from the cluster's VPAs, and what the nodes would cost with them."""
    from nodesmith.api.rightsizing import rightsize_inputs

    return rightsize_inputs(_inputs(files, catalog, region, None, kubeconfig, context), now)


def lint(
    files: _Paths,
    *,
    catalog: _Path | None = None,
    region: str | None = None,
    now: datetime | None = None,
) -> dict[str, Any]:
    """Findings about NodePools, workloads and PodDisruptionBudgets."""
    from nodesmith.api.manifests import lint_files

    return lint_files(_inputs(files, catalog, region), now)


def convert(files: _Paths, *, region: str | None = None) -> dict[str, Any]:
    """Older and AWS objects as current AKS ones, with notes on what did not carry over."""
    from nodesmith.api.manifests import convert_files

    return convert_files(_inputs(files).files, region)


def check_migration(
    cluster_file: _Path,
    files: _Paths = (),
    *,
    to: str,
    cilium: bool = False,
    pod_cidr: str = "",
    side_by_side: bool = False,
    pools: Iterable[str] | None = None,
    keep_pools: bool = False,
    target: str | None = None,
    vm_size: str = "",
    count: int | None = None,
    headroom_percent: int = 15,
    catalog: _Path | None = None,
    kubeconfig: _Path | None = None,
    context: str | None = None,
) -> dict[str, Any]:
    """A migration's steps and blockers, from the output of `az aks show`."""
    from nodesmith.api.migrating import check_files

    fields = {
        "to": to,
        "cilium": cilium,
        "podCidr": pod_cidr,
        "sideBySide": side_by_side,
        "pools": None if pools is None else [pools] if isinstance(pools, str) else list(pools),
        "keepPools": keep_pools,
        "target": target,
        "vmSize": vm_size,
        "count": count,
        "headroomPercent": headroom_percent,
    }
    inputs = _inputs(files, catalog, kubeconfig=kubeconfig, context=context)
    return check_files(os.fspath(cluster_file), inputs, fields)


def _inputs(
    files: _Paths,
    catalog: _Path | None = None,
    region: str | None = None,
    node_model: str | None = None,
    kubeconfig: _Path | None = None,
    context: str | None = None,
) -> "Inputs":
    from nodesmith.api.inputs import Inputs
    from nodesmith.model.snapshot import NodeModel

    if node_model not in (None, *NodeModel):
        raise InputError(f"node_model is {node_model!r}; it must be 'nap' or 'agent-pool'")
    return Inputs(
        [os.fspath(path) for path in ([files] if isinstance(files, str | os.PathLike) else files)],
        os.fspath(catalog) if catalog else None,
        region,
        NodeModel(node_model) if node_model else None,
        os.fspath(kubeconfig) if kubeconfig else None,
        context,
    )
