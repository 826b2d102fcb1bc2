"""The steps that change a cluster or its agent pools in Azure, each with its way back."""

from collections.abc import Mapping
from typing import Any

from msgspec import structs

from nodesmith.migration import cluster_steps
from nodesmith.migration.estate import Estate, Pool
from nodesmith.migration.spelling import addition, az, field_changes, removal, resource
from nodesmith.migration.steps import Act, Step
from nodesmith.model.aks import OWNER_TAG, TEMPLATE_TAG

_NETWORK, _NAP = "networkProfile", "nodeProvisioningProfile"
_ADD_FLAGS = {
    "vmSize": "--node-vm-size",
    "count": "--node-count",
    "mode": "--mode",
    "osSKU": "--os-sku",
    "osDiskSizeGB": "--node-osdisk-size",
    "maxPods": "--max-pods",
    "scaleSetPriority": "--priority",
    "vnetSubnetID": "--vnet-subnet-id",
}
# What `az aks nodepool update` takes for each field.
Flags = tuple[object, ...]


def remove_network_policy(estate: Estate) -> Step:
    title = f"Remove the {estate.network.policy} policy engine; NetworkPolicies stop being enforced"
    flags = ("--network-policy", "none")
    step = _reimage(estate, "remove-network-policy", title, {"networkPolicy": "none"}, flags)
    back = {"networkPolicy": estate.network.policy}
    undo = _reimage(estate, "restore-network-policy", "Put the policy engine back", back, ())
    return structs.replace(step, irreversible=False, undo=(undo,))


def move_to_overlay(estate: Estate, pod_cidr: str) -> Step:
    fields = {"networkPlugin": "azure", "networkPluginMode": "overlay"}
    flags: Flags = ("--network-plugin", "azure", "--network-plugin-mode", "overlay")
    if pod_cidr:
        fields, flags = fields | {"podCidr": pod_cidr}, (*flags, "--pod-cidr", pod_cidr)
    return _reimage(estate, "move-to-overlay", "Move to Azure CNI Overlay", fields, flags)


def move_to_cilium(estate: Estate) -> Step:
    # AKS refuses the data plane without its policy engine.
    fields = {"networkDataplane": "cilium", "networkPolicy": "cilium"}
    flags = ("--network-dataplane", "cilium", "--network-policy", "cilium")
    return _reimage(estate, "move-to-cilium", "Move the data plane to Cilium", fields, flags)


def _reimage(estate: Estate, name: str, title: str, fields: dict[str, str], flags: Flags) -> Step:
    network = estate.network
    before = {
        "networkPlugin": network.network_plugin,
        "networkPluginMode": network.network_plugin_mode or None,
        "networkPolicy": network.network_policy,
        "networkDataplane": network.network_dataplane,
        "podCidr": network.pod_cidr or None,
    }
    after: dict[str, Any] = {_NETWORK: fields}
    if "podCidr" in fields:
        after = {_NETWORK: {**fields, "podCidrs": [fields["podCidr"]]}}
    return Step(
        id=name,
        title=f"{title} (AKS reimages every node)",
        act=Act.CHANGE_CLUSTER,
        irreversible=True,
        needs_approval=True,
        reimages=True,
        fields=after,
        commands=(az(estate, "update", *flags),),
        changes=field_changes(resource(estate), {_NETWORK: before}, after),
    )


def enable_nap(estate: Estate, default_pools: bool, takes_over: bool) -> Step:
    """With `takes_over`, AKS adopts the CRDs and the nodes of a self-hosted Karpenter."""
    step = _switch_nap(estate, "Auto", "Auto" if default_pools else "None")
    if takes_over:
        title = "Turn NAP on; AKS takes over Karpenter's CRDs and nodes"
        return structs.replace(step, title=title, irreversible=True, needs_approval=True)
    undo = (*cluster_steps.leave_nap(), _switch_nap(estate, "Manual"), cluster_steps.reopen())
    return structs.replace(step, undo=undo)


def disable_nap(estate: Estate) -> Step:
    undo = (_switch_nap(estate, "Auto"), cluster_steps.verify_nap())
    return structs.replace(_switch_nap(estate, "Manual"), undo=undo)


def _switch_nap(estate: Estate, mode: str, default_pools: str = "") -> Step:
    """Taking the default NodePools away may delete their nodes, so it is done only with NAP off."""
    fields: dict[str, str] = {"mode": mode}
    flags: Flags = ("--node-provisioning-mode", mode)
    if default_pools:
        fields["defaultNodePools"] = default_pools
        flags += ("--node-provisioning-default-pools", default_pools)
    profile = estate.nap_profile
    before = {"mode": profile.mode, "defaultNodePools": profile.default_node_pools}
    return Step(
        id="enable-nap" if mode == "Auto" else "disable-nap",
        title=f"Turn NAP {'on' if mode == 'Auto' else 'off'}",
        act=Act.CHANGE_CLUSTER,
        fields={_NAP: fields},
        commands=(az(estate, "update", *flags),),
        changes=field_changes(resource(estate), {_NAP: before}, {_NAP: fields}),
    )


def disable_autoscaler(estate: Estate, pool: Pool) -> Step:
    bounds = (pool.min_count or 0, pool.max_count or max(pool.count, 1))
    return _with_undo(*reversed(_autoscaler(estate, pool.name, *bounds)))


def enable_autoscaler(estate: Estate, pool: str, least: int, most: int) -> Step:
    return _with_undo(*_autoscaler(estate, pool, least, most))


def _autoscaler(estate: Estate, pool: str, least: int, most: int) -> tuple[Step, Step]:
    on = {"enableAutoScaling": True, "minCount": least, "maxCount": most}
    off = {"enableAutoScaling": False, "minCount": None, "maxCount": None}
    flags = ("--enable-cluster-autoscaler", "--min-count", least, "--max-count", most)
    on_title = f"Turn the autoscaler on for {pool}, from {least} to {most} nodes"
    off_title, off_flags = f"Turn the autoscaler off for {pool}", ("--disable-cluster-autoscaler",)
    return (
        _change_pool(estate, pool, "enable-autoscaler", on_title, off, on, flags),
        _change_pool(estate, pool, "disable-autoscaler", off_title, on, off, off_flags),
    )


def taint_pool(estate: Estate, pool: Pool, taint: str) -> Step:
    def setting(verb: str, before: list[str], after: list[str]) -> Step:
        title, flags = f"{verb.title()} {pool.name}: {taint}", ("--node-taints", ",".join(after))
        fields = ({"nodeTaints": before}, {"nodeTaints": after})
        return _change_pool(estate, pool.name, verb, title, *fields, flags)

    old, new = [*pool.node_taints], [*pool.node_taints, taint]
    return _with_undo(setting("taint", old, new), setting("untaint", new, old))


def demote(estate: Estate, pool: str) -> Step:
    """A System pool cannot give up its last node."""

    def setting(verb: str, before: str, after: str) -> Step:
        title, fields = f"Make {pool} a {after} pool", ({"mode": before}, {"mode": after})
        return _change_pool(estate, pool, verb, title, *fields, ("--mode", after))

    return _with_undo(setting("demote", "System", "User"), setting("promote", "User", "System"))


def release_pool(estate: Estate, pool: Pool) -> Step:
    ours = {key: pool.tags[key] for key in (OWNER_TAG, TEMPLATE_TAG) if key in pool.tags}

    def setting(verb: str, title: str, before: Mapping[str, Any], after: Mapping[str, Any]) -> Step:
        tags = [f"{key}={value}" for key, value in {**pool.tags, **after}.items() if value]
        flags, fields = ("--tags", *(tags or [""])), ({"tags": before}, {"tags": after})
        return _change_pool(estate, pool.name, verb, title, *fields, flags)

    none = dict.fromkeys(ours)
    return _with_undo(
        setting("release", f"Take nodesmith's tags off {pool.name}, keeping its nodes", ours, none),
        setting("reclaim", f"Put nodesmith's tags back on {pool.name}", none, ours),
    )


def _change_pool(
    estate: Estate,
    pool: str,
    verb: str,
    title: str,
    before: Mapping[str, Any],
    after: Mapping[str, Any],
    flags: Flags,
) -> Step:
    return Step(
        id=f"{verb}-{pool}",
        title=title,
        act=Act.CHANGE_POOL,
        pool=pool,
        fields=dict(after),
        commands=(az(estate, "update", *flags, pool=pool),),
        changes=field_changes(resource(estate, pool), before, after),
    )


def _with_undo(step: Step, undo: Step) -> Step:
    return structs.replace(step, undo=(undo,))


def create_pool(estate: Estate, name: str, properties: dict[str, Any], like: str = "") -> Step:
    flags = [
        word for k, flag in _ADD_FLAGS.items() if k in properties for word in (flag, properties[k])
    ]
    if zones := properties.get("availabilityZones"):
        flags += ["--zones", *zones]
    if own := properties.get("nodeLabels"):
        flags += ["--labels", *(f"{key}={value}" for key, value in own.items())]
    if taints := properties.get("nodeTaints"):
        flags += ["--node-taints", ",".join(taints)]
    # On the way back NAP is on only if the pods came from it, or it was on all along.
    leaving = (drain_pool(estate, name, 0, onto_nap=not like), delete_pool(estate, name))
    demotion = (demote(estate, name),) if properties.get("mode") == "System" else ()
    return Step(
        id=f"create-{name}",
        title=f"Create agent pool {name} with {properties['count']} x {properties['vmSize']}",
        act=Act.SUPPLY_POOL,
        pool=name,
        fields=properties,
        like=like,
        commands=(az(estate, "add", *flags, pool=name),),
        changes=(addition(resource(estate, name), properties, like),),
        undo=(*demotion, *leaving),
    )


def grow_pool(estate: Estate, pool: Pool, count: int) -> Step:
    return structs.replace(
        regrow(pool.name, count),
        commands=(az(estate, "scale", "--node-count", count, pool=pool.name),),
        changes=field_changes(resource(estate, pool.name), {"count": pool.count}, {"count": count}),
    )


def regrow(pool: str, count: int) -> Step:
    title = f"Grow {pool} to {count} node(s)"
    return Step(
        id=f"grow-{pool}", title=title, act=Act.SUPPLY_POOL, pool=pool, fields={"count": count}
    )


def drain_pool(estate: Estate, pool: str, count: int, onto_nap: bool) -> Step:
    return Step(
        id=f"drain-{pool}",
        title=f"Drain {pool}: a canary node, then waves",
        act=Act.DRAIN_POOL,
        pool=pool,
        onto_nap=onto_nap,
        commands=(
            "kubectl drain NODE --ignore-daemonsets --delete-emptydir-data",
            az(estate, "delete-machines", "--machine-names", "NODE", pool=pool),
        ),
        changes=field_changes(resource(estate, pool), {"count": count}, {"count": 0}),
    )


def delete_pool(estate: Estate, pool: str) -> Step:
    return Step(
        id=f"delete-{pool}",
        title=f"Delete the empty agent pool {pool}",
        act=Act.DELETE_POOL,
        irreversible=True,
        needs_approval=True,
        pool=pool,
        commands=(az(estate, "delete", pool=pool),),
        changes=(removal(resource(estate, pool)),),
    )
