"""A change as `az`, Terraform's AzAPI provider and Bicep spell it."""

import json
import re
import shlex
from collections.abc import Mapping
from typing import Any

from nodesmith.migration.estate import Estate
from nodesmith.migration.steps import Change
from nodesmith.model.merging import leaves, value_at


def az(estate: Estate, verb: str, *flags: object, pool: str = "") -> str:
    own = ("--cluster-name", estate.name, "--name", pool) if pool else ("--name", estate.name)
    words = ("az", "aks", *["nodepool"] * bool(pool), verb, "--resource-group", estate.group)
    return command(*words, *own, *flags)


def command(*words: object) -> str:
    return shlex.join(map(str, words))


def resource(estate: Estate, pool: str = "") -> str:
    return f"managedClusters/{estate.name}" + (f"/agentPools/{pool}" if pool else "")


def field_changes(
    of: str, before: Mapping[str, Any], after: Mapping[str, Any]
) -> tuple[Change, ...]:
    changes = []
    for path, value in leaves(after):
        name = ".".join(("properties", *path))
        terraform, bicep = f"remove body.{name}", f"remove {name}"
        if value is not None:
            terraform, bicep = f"body.{name} = {_hcl(value)}", f"{name}: {_bicep(value)}"
        changes.append(Change(of, name, value_at(before, *path), value, terraform, bicep))
    return tuple(changes)


def addition(of: str, properties: Mapping[str, Any], like: str) -> Change:
    how = f"copy the resource of agent pool {like}, and set" if like else "add a resource with"
    terraform, bicep = f"body.properties = {_hcl(properties)}", f"properties: {_bicep(properties)}"
    return Change(of, "", None, dict(properties), f"{how} {terraform}", f"{how} {bicep}")


def removal(of: str) -> Change:
    also = "or its entry under properties.agentPoolProfiles"
    return Change(
        of, "", None, None, f"remove its azapi_resource, {also}", f"remove its resource, {also}"
    )


def _hcl(value: Any) -> str:
    if isinstance(value, Mapping):
        pairs = (f"{_key(key, _hcl(key))} = {_hcl(each)}" for key, each in value.items())
        return f"{{ {', '.join(pairs)} }}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_hcl, value))}]"
    return json.dumps(value).replace("${", "$${").replace("%{", "%%{")


def _bicep(value: Any) -> str:
    if isinstance(value, Mapping):
        pairs = (f"{_key(key, _bicep(key))}: {_bicep(each)}" for key, each in value.items())
        return f"{{ {', '.join(pairs)} }}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_bicep, value))}]"
    if isinstance(value, str):
        return "'" + re.sub(r"[\\']|\$(?=\{)", r"\\\g<0>", value).replace("\n", r"\n") + "'"
    return json.dumps(value)


def _key(name: str, quoted: str) -> str:
    return name if re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII) else quoted
