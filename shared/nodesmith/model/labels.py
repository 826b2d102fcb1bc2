"""Label, annotation and taint keys with a meaning to Kubernetes, Karpenter, AKS or nodesmith."""

ARCH = "kubernetes.io/arch"
OS = "kubernetes.io/os"
HOSTNAME = "kubernetes.io/hostname"
INSTANCE_TYPE = "node.kubernetes.io/instance-type"
REGION = "topology.kubernetes.io/region"
ZONE = "topology.kubernetes.io/zone"
DISK_ZONE = "topology.disk.csi.azure.com/zone"

# Not a label: `matchFields` selects on it, and is evaluated like a label requirement.
NODE_NAME = "metadata.name"

KARPENTER_AZURE = "karpenter.azure.com/"
SKU = KARPENTER_AZURE + "sku-"
PLACEMENT_SCOPE = KARPENTER_AZURE + "placement-scope"
NODE_POOL = "karpenter.sh/nodepool"
CAPACITY_TYPE = "karpenter.sh/capacity-type"
REGISTERED = "karpenter.sh/registered"
INITIALIZED = "karpenter.sh/initialized"
NODE_CLASS = KARPENTER_AZURE + "aksnodeclass"

AKS = "kubernetes.azure.com/"
AGENT_POOL = AKS + "agentpool"
AGENT_POOL_KEYS = (AGENT_POOL, "agentpool")
MODE = AKS + "mode"
PRIORITY = AKS + "priority"
SCALE_SET_PRIORITY = AKS + "scalesetpriority"

AWS_PREFIXES = ("karpenter.k8s.aws/", "eks.amazonaws.com/")

DO_NOT_DISRUPT = "karpenter.sh/do-not-disrupt"
SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict"
SAFE_VOLUMES = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes"
SCALE_DOWN_DISABLED = "cluster-autoscaler.kubernetes.io/scale-down-disabled"

# On a workload: `apply` lets nodesmith set its requests, and `off` leaves it out of the advice.
RIGHTSIZE = "nodesmith.io/rightsize"

# The taint on a node that nodesmith is about to remove. Its value is the deadline, in Unix time.
REMOVING = "nodesmith.io/removing"

# The taint that keeps a new node for its own pods. Its value starts with the deadline.
HELD = "nodesmith.io/held"

# The same, on a node whose pods are being moved away.
DRAINING = "nodesmith.io/draining"
# The same, on a replacement whose pods' turn has not come.
RESERVED = "nodesmith.io/reserved"
# The same, but only a preference, on a node that a later move will remove.
QUEUED = "nodesmith.io/queued"
# The same, on every node that a running migration has yet to drain.
MIGRATING = "nodesmith.io/migrating"
# The same, on a node that will be replaced once its Jobs have finished.
WAITING = "nodesmith.io/waiting"
TIMED_TAINTS = (REMOVING, DRAINING, RESERVED, QUEUED, MIGRATING, WAITING)
# On a pod of ours that has NAP launch a node: the deadline, a dot, and its drain's id.
PLACEHOLDER = "nodesmith.io/placeholder"
OWN_NAMESPACE = "nodesmith"
# On a NodePool whose limits a migration has set to zero: what they were, as JSON.
LIMITS_BEFORE = "nodesmith.io/limits-before"
# A Deployment's ReplicaSet selects its pods by this.
TEMPLATE_HASH = "pod-template-hash"
# On a pod that was released from its ReplicaSet: the deadline, a dot, and the hash that it had.
RELEASED = "nodesmith.io/released"
# On the same pod: its uid, which no manifest or copy of it can have.
RELEASED_UID = "nodesmith.io/released-uid"
# Karpenter's own, on a node that it is about to remove.
DISRUPTED = "karpenter.sh/disrupted"
# On a NodePool: which of its budgets are ours.
OUR_BUDGETS = "nodesmith.io/budgets"
NOT_BALANCED = "node.kubernetes.io/exclude-from-external-load-balancers"
DELETION_COST = "controller.kubernetes.io/pod-deletion-cost"
# On a node of ours from when it is first ready, so that the watch for new ones can leave it out.
IN_SERVICE = "nodesmith.io/in-service"

# On the nodes of our agent pools. It is a hint only: ownership is a tag on the pool.
MANAGED = "nodesmith.io/managed"

# How the charts of other provisioners label their pods.
APP_KEYS = ("app", "app.kubernetes.io/name")
KARPENTER_APPS = ("karpenter",)
AUTOSCALER_APPS = ("cluster-autoscaler", "azure-cluster-autoscaler")

ON_DEMAND = "on-demand"
SPOT = "spot"

# The zone label of a VM that is in no availability zone.
NO_ZONE = "0"

# Older spellings that nodes still carry, each with the key that it repeats.
ALIASES = {
    "beta.kubernetes.io/arch": ARCH,
    "beta.kubernetes.io/os": OS,
    "beta.kubernetes.io/instance-type": INSTANCE_TYPE,
    "failure-domain.beta.kubernetes.io/region": REGION,
    "failure-domain.beta.kubernetes.io/zone": ZONE,
}

ZONE_KEYS = (ZONE, DISK_ZONE, "failure-domain.beta.kubernetes.io/zone")

_FLAGS = ("networking-accelerated", "storage-premium-capable", "storage-ultra-ssd")

# The labels that have few values, with all of them.
CLOSED_SETS = {
    ARCH: ("amd64", "arm64"),
    OS: ("linux",),
    CAPACITY_TYPE: (ON_DEMAND, SPOT),
    PRIORITY: ("regular", SPOT),
    SCALE_SET_PRIORITY: ("regular", SPOT),
    MODE: ("user", "system"),
    PLACEMENT_SCOPE: ("zonal", "regional"),
    AKS + "os-sku": ("Ubuntu", "AzureLinux"),
    AKS + "fips_enabled": ("true",),
    SKU + "family": tuple("ABDEFGHLMN"),
    SKU + "gpu-manufacturer": ("nvidia", "amd"),
    **{SKU + flag: ("true", "false") for flag in _FLAGS},
}


def zone_label(region: str, zone: str) -> str:
    """ARM's `1` as a node's `eastus-1`."""
    return NO_ZONE if zone == NO_ZONE else f"{region}-{zone}"
