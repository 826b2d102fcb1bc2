"""The sizes that an AKSNodeClass rules out."""

from nodesmith.model.catalog import VmSize, parse_size_name
from nodesmith.model.nodepools import NodeClass


def excluding_field(node_class: NodeClass, size: VmSize) -> str:
    """The field that the size cannot serve, if any. An unknown capability excludes nothing."""
    if node_class.artifact_streaming and size.arch == "arm64":
        return "artifactStreaming"
    if node_class.encryption_at_host and size.encryption_at_host is False:
        return "security.encryptionAtHost"
    if node_class.vtpm or node_class.secure_boot:
        name = parse_size_name(size.name)
        first_arm_series = size.arch == "arm64" and name.version <= 5
        if size.trusted_launch is False or (size.trusted_launch is None and first_arm_series):
            return "security.trustedLaunch"
    if node_class.image_family == "AzureLinux" and size.gpus and not _gpu_runs_azure_linux(size):
        return "imageFamily"
    if node_class.gpu_driver and size.gpu_maker == "amd":
        return "gpu.mode"
    if node_class.local_dns_profile.get("mode") in ("Required", "Preferred") and size.vcpus < 4:
        return "localDNS"
    return ""


def _gpu_runs_azure_linux(size: VmSize) -> bool:
    """After the list of GPU sizes in Karpenter's Azure provider."""
    name = parse_size_name(size.name)
    if name.accelerator:
        return name.accelerator in ("T4", "A100", "H100", "H200")
    return (name.subfamily, name.version) in (("C", 3), ("D", 2), ("D", 3), ("D", 4))
