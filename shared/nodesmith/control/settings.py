"""App settings. They are app-wide; whatever concerns one cluster is in its ClusterPolicy."""

import difflib
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from nodesmith.errors import InputError

_PREFIX = "NODESMITH_"
_RANGES = {
    "lease_seconds": (15, 60),
    "empty_pool_seconds": (0, 86400),
    "sample_seconds": (1, 600),
    "history_days": (1, 3650),
    "own_usd_per_month": (0, 1_000_000),
}
_MAY_BE_LOCAL = ("api_url", "authority_url", "otlp_url")


@dataclass(frozen=True)
class Settings:
    """Each field is the setting of that name in capitals, after `NODESMITH_`."""

    tick_seconds: int = 15
    lease_seconds: int = 60
    empty_pool_seconds: int = 300
    storage_url: str = ""
    storage_connection_string: str = field(default="", repr=False)
    container: str = "nodesmith"
    arm_url: str = "https://management.azure.com"
    prices_url: str = "https://prices.azure.com/api/retail/prices"
    ca_file: str = ""
    client_id: str = ""
    cache_dir: str = ""
    tenant_id: str = ""
    api_audience: str = ""
    authority_url: str = "https://login.microsoftonline.com"
    api_url: str = ""
    principal_id: str = ""
    sample_seconds: int = 300
    history_days: int = 90
    events_url: str = ""
    otlp_url: str = ""
    # Below zero, it is estimated.
    own_usd_per_month: int = -1

    @property
    def schedule(self) -> str:
        """NCRONTAB, which starts with the seconds."""
        minutes, seconds = divmod(self.tick_seconds, 60)
        return f"0 */{minutes} * * * *" if minutes else f"*/{seconds} * * * * *"


def read_settings(environment: Mapping[str, str]) -> Settings:
    """Reports every fault at once, and never repeats a value, which might be a secret."""
    defaults = vars(Settings())
    names = {_PREFIX + name.upper(): name for name in defaults}
    values: dict[str, Any] = defaults | _inherited(environment)
    faults = []
    for key, text in sorted(environment.items()):
        if key in names and text.strip():
            name, text = names[key], text.strip()
            if fault := _fault(name, text):
                faults.append(f"{key} must be {fault}")
            else:
                values[name] = type(defaults[name])(text)
        elif key.startswith(_PREFIX) and key not in names:
            close = difflib.get_close_matches(key, names, n=1, cutoff=0.8)
            faults.append(
                f"{key} is not a setting" + (f"; did you mean {close[0]}?" if close else "")
            )
    if faults:
        raise InputError("\n".join(faults))
    return Settings(**values)


def _inherited(environment: Mapping[str, str]) -> dict[str, str]:
    """Unless told otherwise, use the function app's own storage account and identity."""
    inherited = {"client_id": environment.get("AZURE_CLIENT_ID", "")}
    if any(environment.get(f"{_PREFIX}STORAGE_{n}") for n in ("URL", "CONNECTION_STRING")):
        return inherited
    account = environment.get("AzureWebJobsStorage__accountName")
    by_account = f"https://{account}.blob.core.windows.net" if account else ""
    return inherited | {
        "storage_url": environment.get("AzureWebJobsStorage__blobServiceUri", by_account),
        "storage_connection_string": environment.get("AzureWebJobsStorage", ""),
    }


def _fault(name: str, text: str) -> str:
    number = int(text) if re.fullmatch("[0-9]{1,9}", text) else -1
    if name == "tick_seconds":
        # Any other step would leave an uneven gap at the end of each minute or hour.
        even = number > 0 and (60 % number == 0 or (number % 60 == 0 and 1800 % number == 0))
        return (
            ""
            if even
            else "a number of seconds that divides a minute, or whole minutes that divide 30"
        )
    if name in _RANGES:
        least, most = _RANGES[name]
        return "" if least <= number <= most else f"a number from {least} to {most}"
    if name == "container":
        valid = re.fullmatch("(?=.{3,63}$)[a-z0-9]+(-[a-z0-9]+)*", text)
        return "" if valid else "3 to 63 lower-case letters, digits and single hyphens"
    if name in ("tenant_id", "principal_id"):
        return (
            ""
            if re.fullmatch(r"[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}", text)
            else "a GUID"
        )
    if name in _MAY_BE_LOCAL and re.match(r"http://127\.0\.0\.1:\d+(/|$)", text):
        return ""
    if name.endswith("_url"):
        return "" if re.match(r"https://[\w.-]+(:\d+)?(/|$)", text) else "an https:// address"
    return ""
