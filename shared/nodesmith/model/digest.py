"""Short names for values, the same in every process and in every release.

They are stored in blobs, tags and names, so a struct's new field counts only when it is set.
"""

import hashlib
from functools import cache, lru_cache
from typing import Any

import msgspec
from msgspec import NODEFAULT, UNSET, Struct, structs

# By class: the JSON keys that count even at their defaults, in the order in which they are hashed.
# These are the first release's. Add nothing; a class that is renamed takes its line along.
_ALWAYS_HASHED = {
    "Budget": "nodes reasons schedule duration",
    "Ceilings": "launchesPerHour usdPerHour",
    "Disruption": """spotToSpot minSavingPercent payback minNodeAge movesPerPodPerDay onlyReplica
        drainDeadline loadBalancerDelay canary maxExtraCostPercent expiryIgnoresWindows repair
        nodeImage imageSnapshotId retiredNodePools handedOver rebalance""",
    "Due": "reason why by",
    "Freeze": "start end timeZone reason",
    "HandedOver": "agentPool nodePool",
    "HostPort": "port protocol address",
    "Identity": "type",
    "Maintenance": "windows freezes aksSchedule",
    "Needs": """amounts node_terms preferred_terms tolerations priority affinity anti_affinity
        spreads ports volume_terms holds_disks follows_disks blocked unchecked""",
    "Network": """networkPlugin networkPluginMode networkPolicy networkDataplane loadBalancerSku
        podCidr serviceCidr ipFamilies""",
    "NodeClass": """name image_family os_disk_gb max_pods subnet_id artifact_streaming fips
        encryption_at_host vtpm secure_boot gpu_driver kubelet_config linux_os_config
        local_dns_profile tags""",
    "NodeOverlay": "name requirements weight repricing capacity",
    "NodePool": """name node_class requirements min_values labels annotations taints startup_taints
        limits weight consolidate_after budgets consolidation expire_after grace_period replicas
        own_annotations resource_version deleting has_conditions reported_resources""",
    "PodBudget": "key pods min_available max_unavailable lets_unready_go allowed",
    "PodSelector": "labels namespaces namespace_labels",
    "PodTerm": "pods key weight",
    "PolicySpec": """clusterId mode paused ceilings prices landing maintenance disruption
        rightsizing""",
    "Pool": """name count vmSize mode type typePropertiesType osType osSKU osDiskSizeGB maxPods
        availabilityZones scaleSetPriority enableAutoScaling minCount maxCount nodeLabels nodeTaints
        tags vnetSubnetID podSubnetID enableFIPS enableEncryptionAtHost securityProfile
        kubeletConfig upgradeSettings powerState linuxOSConfig localDNSProfile enableNodePublicIP
        enableUltraSSD proximityPlacementGroupID hostGroupID capacityReservationGroupID
        gpuInstanceProfile""",
    "Power": "code",
    "Prices": "discountPercent reservations savingsPlans",
    "Request": """to cilium podCidr sideBySide pools keepPools manifests target vmSize count
        waveSize headroomPercent""",
    "Requirement": "key operator values",
    "Reservation": "vmSize count sizeFlexibility",
    "Rightsizing": "minHistory marginPercent minChangePercent watch",
    "SavingsPlan": "usdPerHour discountPercent",
    "Shape": "template vmSize zone capacityType",
    "Shortage": "until reason family minVcpus zone capacityType",
    "Spread": "pods key max_skew min_domains hard honors_affinity honors_taints",
    "Taint": "key effect value",
    "Toleration": "key operator value effect",
    "Upgrades": "maxSurge",
    "Window": "start end days timeZone",
}
_SCALARS = frozenset((str, int, float, bool))


def digest(value: object, length: int = 12) -> str:
    # The planner asks for the same pods' needs again and again.
    is_reused = isinstance(value, Struct) and value.__struct_config__.cache_hash
    return (_remembered if is_reused else _sha256)(value)[:length]


def as_hashed(value: Any) -> Any:
    """A copy that encodes without the fields that are new and not set."""
    if isinstance(value, tuple | list):
        return [as_hashed(v) if v and type(v) not in _SCALARS else v for v in value]
    if isinstance(value, dict):
        return {key: as_hashed(each) for key, each in value.items()}
    if isinstance(value, Struct):
        twin, fields = _layout(type(value))
        own = [UNSET if (each := getattr(value, name)) == unset else each for name, unset in fields]
        return twin(*as_hashed(own))
    return value


def _sha256(value: object) -> str:
    return hashlib.sha256(msgspec.json.encode(as_hashed(value), order="deterministic")).hexdigest()


_remembered = lru_cache(maxsize=16384, typed=True)(_sha256)


@cache
def _layout(kind: type[Struct]) -> tuple[type[Struct], list[tuple[str, object]]]:
    """A struct with the fields in hashing order, and the value at which each is left out."""
    fields = {field.encode_name: field for field in structs.fields(kind)}
    always = [key for key in _ALWAYS_HASHED.get(kind.__name__, "").split() if key in fields]
    left_out_at: dict[str, object] = dict.fromkeys(always, NODEFAULT)
    for key in sorted(fields.keys() - left_out_at):
        make = fields[key].default_factory
        left_out_at[key] = fields[key].default if make is NODEFAULT else make()
    keys = {fields[key].name: key for key in left_out_at}
    twin = msgspec.defstruct(kind.__name__, list(keys), rename=keys)
    return twin, [(name, left_out_at[key]) for name, key in keys.items()]
