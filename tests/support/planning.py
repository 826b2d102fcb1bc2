"""Plans from objects, through files, as a user would."""

import tempfile
from collections import Counter
from pathlib import Path

import yaml

import nodesmith

# Made-up prices, in which a vCPU of the D family always costs 5 cents.
CATALOG = """\
name,family,vcpus,memory_gib,arch,gpus,gpu_name,zones,usd_per_hour,spot_usd_per_hour
Standard_D2s_v5,dsv5,2,8,amd64,0,,1 2 3,0.1,0.02
Standard_D4s_v5,dsv5,4,16,amd64,0,,1 2 3,0.2,0.04
Standard_D8s_v5,dsv5,8,32,amd64,0,,1 2 3,0.4,0.08
Standard_D16s_v5,dsv5,16,64,amd64,0,,1 2 3,0.8,0.16
Standard_E2s_v5,esv5,2,16,amd64,0,,1 2 3,0.13,0.026
Standard_E4s_v5,esv5,4,32,amd64,0,,1 2 3,0.26,0.052
Standard_E8s_v5,esv5,8,64,amd64,0,,1 2,0.52,
Standard_D4ps_v5,dpsv5,4,16,arm64,0,,1 2 3,0.16,0.032
Standard_NC4as_T4_v3,t4,4,28,amd64,1,T4,1 2 3,0.53,0.106
"""


def through_files(function, objects, catalog=None, **options):
    """Each object is a manifest, or YAML text."""
    texts = (each if isinstance(each, str) else yaml.safe_dump(each) for each in objects)
    with tempfile.TemporaryDirectory() as folder:
        manifests, prices = Path(folder, "input.yaml"), Path(folder, "catalog.csv")
        manifests.write_text("\n---\n".join(texts))
        if catalog:
            prices.write_text(catalog)
            options["catalog"] = prices
        return function(manifests, **options)


def plan_of(*objects, catalog=CATALOG, **options):
    plan = through_files(nodesmith.plan, objects, catalog, **options)
    assert 0 <= plan["lowerBoundUsdPerHour"] <= plan["usdPerHour"]
    return plan


def loads(plan):
    """For each new node, the workloads of its pods."""
    return sorted(
        " ".join(name.partition("/")[2].rpartition("-")[0] for name in node["pods"])
        for node in plan["nodes"]
    )


def sizes(plan):
    return sorted(node["vmSize"].removeprefix("Standard_") for node in plan["nodes"])


def pods_by(plan, key):
    return dict(Counter(node[key] for node in plan["nodes"] for _ in node["pods"]))


def refusal(plan):
    """The code and the reason, which all the pods that were left out must share."""
    (only,) = {(entry["code"], entry["reason"]) for entry in plan["unschedulable"]}
    return only


def warned(plan, *words):
    return any(all(word in warning for word in words) for warning in plan["warnings"])
