"""Claims, volumes and storage classes."""

from typing import Annotated

from msgspec import Meta

from nodesmith.manifests.affinity import NodeSelector
from nodesmith.manifests.schema import Metadata, Present, Schema
from nodesmith.model import labels
from nodesmith.model.pods import POD_NAME, Volume
from nodesmith.model.quantity import AZURE_DISK
from nodesmith.model.requirements import Requirement, Term

NO_PROVISIONER = "kubernetes.io/no-provisioner"


class ClaimSpec(Schema, frozen=True):
    access_modes: tuple[str, ...] = ()
    # None asks for the default class, and an empty name for no class.
    storage_class_name: str | None = None
    volume_name: str = ""


class ClaimStatus(Schema, frozen=True):
    phase: str = ""


class Claim(Schema, frozen=True):
    """A PersistentVolumeClaim, or the template of one."""

    metadata: Metadata = Metadata()
    spec: ClaimSpec = ClaimSpec()
    status: ClaimStatus = ClaimStatus()

    @property
    def storage_class(self) -> str | None:
        older = self.metadata.annotations.get("volume.beta.kubernetes.io/storage-class")
        return older or self.spec.storage_class_name

    def for_each_pod(self, name: str) -> Volume:
        return Volume(name, generated=True, storage_class=self.storage_class)


class ClaimReference(Schema, frozen=True):
    claim_name: Annotated[str, Meta(min_length=1)]


class Ephemeral(Schema, frozen=True):
    volume_claim_template: Claim = Claim()


class HostPath(Schema, frozen=True):
    path: str = ""
    type: str = ""


class EmptyDirSource(Schema, frozen=True):
    # Empty for the node's disk.
    medium: str = ""


class PodVolume(Schema, frozen=True):
    name: str = ""
    persistent_volume_claim: ClaimReference | None = None
    ephemeral: Ephemeral | None = None
    azure_disk: Present | None = None
    host_path: HostPath | None = None
    empty_dir: EmptyDirSource | None = None

    def model(self) -> Volume | None:
        if self.persistent_volume_claim:
            return Volume(self.persistent_volume_claim.claim_name)
        if self.ephemeral:
            return self.ephemeral.volume_claim_template.for_each_pod(f"{POD_NAME}-{self.name}")
        return Volume("") if self.azure_disk else None


class Csi(Schema, frozen=True):
    driver: str = ""
    volume_attributes: dict[str, str] = {}


class VolumeAffinity(Schema, frozen=True):
    required: NodeSelector | None = None


class BoundClaim(Schema, frozen=True):
    name: str = ""
    namespace: str = "default"


class VolumeSpec(Schema, frozen=True):
    csi: Csi = Csi()
    azure_disk: Present | None = None
    storage_class_name: str = ""
    claim_ref: BoundClaim | None = None
    local: Present | None = None
    host_path: Present | None = None
    node_affinity: VolumeAffinity = VolumeAffinity()


class PersistentVolume(Schema, frozen=True):
    metadata: Metadata
    spec: VolumeSpec = VolumeSpec()
    status: ClaimStatus = ClaimStatus()

    @property
    def bound_claim(self) -> str:
        claim, is_bound = self.spec.claim_ref, self.status.phase in ("", "Bound")
        if claim is None:
            return self.metadata.name * (self.status.phase == "Bound")
        return f"{claim.namespace}/{claim.name}" * is_bound

    @property
    def driver(self) -> str:
        return AZURE_DISK if self.spec.azure_disk else self.spec.csi.driver

    def terms(self) -> tuple[Term, ...]:
        """Older volumes give their zones in a label, joined by two underscores."""
        zones = tuple(
            Requirement(labels.ZONE, "In", tuple(value.split("__")))
            for key, value in self.metadata.labels.items()
            if labels.ALIASES.get(key, key) == labels.ZONE
        )
        required = self.spec.node_affinity.required
        return tuple(zones + term for term in (required.terms() if required else [()]))


class TopologyValues(Schema, frozen=True):
    key: str
    values: tuple[str, ...]


class AllowedTopology(Schema, frozen=True):
    match_label_expressions: tuple[TopologyValues, ...] = ()


class StorageClass(Schema, frozen=True):
    metadata: Metadata
    provisioner: str = ""
    parameters: dict[str, str] = {}
    volume_binding_mode: str = "Immediate"
    allowed_topologies: tuple[AllowedTopology, ...] = ()

    @property
    def driver(self) -> str:
        return AZURE_DISK if self.provisioner == "kubernetes.io/azure-disk" else self.provisioner

    @property
    def is_default(self) -> bool:
        annotations = self.metadata.annotations
        return annotations.get("storageclass.kubernetes.io/is-default-class") == "true"

    def terms(self) -> tuple[Term, ...]:
        return tuple(
            tuple(Requirement(e.key, "In", e.values) for e in each.match_label_expressions)
            for each in self.allowed_topologies
        ) or ((),)


def _on_aks(name: str, driver: str, sku: str = "") -> StorageClass:
    return StorageClass(
        metadata=Metadata(name=name),
        provisioner=driver,
        parameters={"skuname": sku},
        volume_binding_mode="WaitForFirstConsumer" if driver == AZURE_DISK else "Immediate",
    )


# Manifests name these without defining them.
AKS_STORAGE_CLASSES = (
    *(_on_aks(name, AZURE_DISK) for name in ("default", "managed", "managed-csi")),
    *(_on_aks(f"managed{csi}-premium", AZURE_DISK, "Premium_LRS") for csi in ("", "-csi")),
    *(
        _on_aks(f"azurefile{csi}{tier}", "file.csi.azure.com")
        for csi in ("", "-csi")
        for tier in ("", "-premium")
    ),
    *(_on_aks(f"azureblob-{kind}-premium", "blob.csi.azure.com") for kind in ("fuse", "nfs")),
)
