"""A Job's pod failure policy."""

from nodesmith.manifests.schema import Condition, Schema

# Of a container that SIGKILL or SIGTERM has ended.
_EVICTED_EXIT_CODES = (137, 143)


class ExitCodes(Schema, frozen=True):
    operator: str = "In"
    values: tuple[int, ...] = ()


class FailureRule(Schema, frozen=True):
    action: str = ""
    on_exit_codes: ExitCodes | None = None
    on_pod_conditions: tuple[Condition, ...] | None = None

    @property
    def names_disruption(self) -> bool:
        conditions = self.on_pod_conditions or ()
        return any(c.type == "DisruptionTarget" and c.status in ("", "True") for c in conditions)

    @property
    def matches_killed_pod(self) -> bool:
        codes = self.on_exit_codes
        return codes is not None and any(
            (code in codes.values) == (codes.operator == "In") for code in _EVICTED_EXIT_CODES
        )


class PodFailurePolicy(Schema, frozen=True):
    rules: tuple[FailureRule, ...] = ()

    @property
    def ignores_disruption(self) -> bool:
        """Whether an evicted pod costs the Job no retry. The first rule that matches decides."""
        for rule in self.rules:
            if rule.names_disruption or (rule.matches_killed_pod and rule.action != "Ignore"):
                return rule.action == "Ignore"
        return False
