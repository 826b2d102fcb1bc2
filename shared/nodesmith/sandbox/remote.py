"""Reaches a running sandbox from another process."""

import os
from collections.abc import Mapping
from typing import Any

import urllib3

from nodesmith.errors import InputError


def tell_sandbox(events: Mapping[str, Any]) -> list[str]:
    if not (url := os.environ.get("SANDBOX_CONTROLS", "")).startswith("http://127.0.0.1:"):
        raise InputError("start `nodesmith sandbox`, and source the env file that it names")
    headers = {"x-sandbox-key": os.environ.get("SANDBOX_CONTROLS_KEY", "")}
    try:
        reply = urllib3.request(
            "POST", url, json=events, headers=headers, retries=False, timeout=60
        )
    except urllib3.exceptions.HTTPError:
        raise InputError(
            "that sandbox has stopped; start another, and source its env file"
        ) from None
    if reply.status != 200:
        raise InputError(reply.json()[0])
    return list(reply.json())
