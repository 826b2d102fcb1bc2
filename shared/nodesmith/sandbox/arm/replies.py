"""HTTP replies, with error bodies in the forms that AKS and ARM use."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Reply:
    status: int
    body: Any = None
    headers: dict[str, str] = field(default_factory=dict)


class Refused(Exception):
    """AKS's own errors are flat."""

    def __init__(self, status: int, code: str, message: str, retry_after: int = 0) -> None:
        super().__init__(message)
        self.error = {"code": code, "details": None, "message": message, "subcode": ""}
        self.reply = Reply(
            status, self.error, {"Retry-After": str(retry_after)} if retry_after else {}
        )


class ArmRefused(Refused):
    """ARM's are wrapped."""

    def __init__(self, status: int, code: str, message: str, retry_after: int = 0) -> None:
        super().__init__(status, code, message, retry_after)
        self.reply = Reply(
            status, {"error": {"code": code, "message": message}}, self.reply.headers
        )


def nested_failure(code: str, message: str) -> dict[str, Any]:
    """A failed operation: the code that matters is only in the details."""
    return {
        "code": "ReconcileVMSSAgentPoolFailed",
        "message": "The scale set could not be brought to the requested state.",
        "details": [{"code": code, "message": message}],
    }
