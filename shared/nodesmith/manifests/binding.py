"""Follows each pod's claims to their volumes, and adds what those need to the pod's own needs."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from msgspec import structs

from nodesmith.manifests.storage import (
    AKS_STORAGE_CLASSES,
    NO_PROVISIONER,
    Claim,
    ClaimSpec,
    PersistentVolume,
    StorageClass,
)
from nodesmith.model import labels
from nodesmith.model.pods import POD_NAME, Pod, Volume
from nodesmith.model.quantity import AZURE_DISK, DISKS, attachments, total
from nodesmith.model.requirements import Requirement, Term

_SELECTED_NODE = "volume.kubernetes.io/selected-node"
# The scheduler does not know this, and the disk would fail to attach.
_PREMIUM = Requirement(labels.SKU + "storage-premium-capable", "NotIn", ("false",))


class _Unusable(Exception):
    """Completes a sentence about the claim."""


@dataclass(frozen=True)
class _Backing:
    driver: str
    terms: tuple[Term, ...] = ((),)
    unchecked: tuple[str, ...] = ()


class Storage:
    def __init__(
        self,
        claims: Iterable[Claim],
        volumes: Iterable[PersistentVolume],
        classes: Sequence[StorageClass],
    ) -> None:
        self._claims = {f"{c.metadata.namespace}/{c.metadata.name}": c for c in claims}
        self._volumes = {volume.metadata.name: volume for volume in volumes}
        self._classes = {each.metadata.name: each for each in (*AKS_STORAGE_CLASSES, *classes)}
        self._default = max((c.metadata.name for c in classes if c.is_default), default="default")

    def bind(self, pods: Sequence[Pod]) -> tuple[Pod, ...]:
        users: dict[str, list[Pod]] = {}
        mounting = (pod for pod in pods if pod.volumes and not pod.finished)
        for pod in sorted(mounting, key=lambda pod: (not pod.node, pod.gated, pod.key)):
            for key in () if pod.terminating else _claims_of(pod):
                users.setdefault(key, []).append(pod)
        return tuple(self._bound(pod, users) if pod.volumes else pod for pod in pods)

    def _bound(self, pod: Pod, users: Mapping[str, Sequence[Pod]]) -> Pod:
        needs = pod.needs
        attached = [{DISKS: 1} for volume in pod.volumes if not volume.claim]
        terms, faults, unchecked = [], list(filter(None, [needs.blocked])), list(needs.unchecked)
        holds: list[str] = []
        follows: list[str] = []
        sole_writer = bool(attached)
        for key, volume in _claims_of(pod).items():
            first, *others = users.get(key) or [pod]
            claim = self._claims.get(key) or _to_be_created(volume)
            try:
                if claim is None:
                    raise _Unusable("was not found; create it, or add it to the input")
                backing = self._backing(claim)
                if first is not pod and "ReadWriteOncePod" in claim.spec.access_modes:
                    raise _Unusable(f"is ReadWriteOncePod, and pod {first.key} uses it")
            except _Unusable as fault:
                faults.append(f"The pod's PersistentVolumeClaim {key} {fault}.")
                continue
            shared = {"ReadWriteMany", "ReadOnlyMany"}.intersection(claim.spec.access_modes)
            sole_writer |= not (shared or volume.generated)
            terms.append(backing.terms)
            unchecked += backing.unchecked
            one_node = backing.driver == AZURE_DISK and set(claim.spec.access_modes) <= {
                "ReadWriteOnce"
            }
            # A disk is attached once, and its other users have to be on that node.
            if one_node and others and not pod.terminating:
                (holds if first is pod else follows).append(key)
            if backing.driver and key not in follows:
                attached.append({attachments(backing.driver): 1})
        needs = structs.replace(
            needs,
            amounts=tuple(sorted(total([needs.requests, *attached]).items())),
            volume_terms=tuple(dict.fromkeys(each for each in terms if each != ((),))),
            holds_disks=tuple(holds),
            follows_disks=tuple(follows),
            blocked=" ".join(faults),
            unchecked=tuple(dict.fromkeys(unchecked)),
        )
        return structs.replace(pod, needs=needs, sole_writer=sole_writer)

    def _backing(self, claim: Claim) -> _Backing:
        if claim.metadata.deletion_timestamp or claim.status.phase == "Lost":
            raise _Unusable("is being deleted, or has lost its volume; recreate it")
        if claim.metadata.unreadable:
            raise _Unusable("cannot be read")
        if not (name := claim.spec.volume_name):
            return self._to_be_provisioned(claim)
        if (volume := self._volumes.get(name)) is None:
            raise _Unusable(
                f"is bound to PersistentVolume {name}, which was not found; add it to the input"
            )
        if volume.metadata.unreadable:
            raise _Unusable(f"is bound to PersistentVolume {name}, which cannot be read")
        return _backed_by(volume.driver, volume.terms(), volume.spec.csi.volume_attributes)

    def _to_be_provisioned(self, claim: Claim) -> _Backing:
        name = self._default if claim.storage_class is None else claim.storage_class
        if not name:
            raise _Unusable("has neither a volume nor a StorageClass; give it one")
        if (kind := self._classes.get(name)) is None:
            raise _Unusable(
                f"has StorageClass {name}, which was not found; create it, or add it to the input"
            )
        if kind.volume_binding_mode == "Immediate":
            # A file share that is yet to be created will be bound at once, and be in no zone.
            if claim.status.phase or not kind.driver.startswith(("file.", "blob.")):
                raise _Unusable(
                    f"is not bound, and StorageClass {name} binds without regard to the pod; "
                    "wait for it, or use volumeBindingMode: WaitForFirstConsumer"
                )
        elif kind.driver == NO_PROVISIONER:
            return self._hand_made(name)
        elif node := claim.metadata.annotations.get(_SELECTED_NODE):
            return _Backing(kind.driver, ((Requirement(labels.NODE_NAME, "In", (node,)),),))
        return _backed_by(kind.driver, kind.terms(), kind.parameters)

    def _hand_made(self, storage_class: str) -> _Backing:
        free = [
            volume
            for volume in self._volumes.values()
            if volume.spec.storage_class_name == storage_class and not volume.spec.claim_ref
        ]
        if not free:
            raise _Unusable(f"needs a free PersistentVolume of class {storage_class}; create one")
        terms = tuple(dict.fromkeys(term for volume in free for term in volume.terms()))
        return _Backing("", terms, (f"how many volumes of class {storage_class} are free",))


def _claims_of(pod: Pod) -> dict[str, Volume]:
    return {
        f"{pod.namespace}/{volume.claim.replace(POD_NAME, pod.name)}": volume
        for volume in pod.volumes
        if volume.claim
    }


def _to_be_created(volume: Volume) -> Claim | None:
    spec = ClaimSpec(storage_class_name=volume.storage_class)
    return Claim(spec=spec) if volume.generated else None


def _backed_by(driver: str, terms: tuple[Term, ...], settings: Mapping[str, str]) -> _Backing:
    skus = (v for k, v in settings.items() if k.lower() in ("skuname", "storageaccounttype"))
    premium = driver == AZURE_DISK and any(sku.lower().startswith("premium") for sku in skus)
    return _Backing(driver, tuple((*term, _PREMIUM) for term in terms) if premium else terms)
