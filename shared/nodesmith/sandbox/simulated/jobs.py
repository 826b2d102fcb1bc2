"""The simulated Job controller. It replaces a failed pod at once, without the real back-off."""

from collections import Counter
from collections.abc import Callable

from nodesmith.sandbox.kubectl import Object, is_finished
from nodesmith.sandbox.simulated.api_server import ApiServer
from nodesmith.sandbox.simulated.availability import is_live

_BACKOFF_LIMIT = 6


class JobController:
    def __init__(self, api: ApiServer, create_pod: Callable[[Object], Object]) -> None:
        self._api, self._create_pod = api, create_pod
        # By the Job's uid. Like the real finalizer, it keeps a deleted pod until that is counted.
        self._uncounted: dict[str, list[Object]] = {}

    def step(self) -> None:
        for job in list(self._api.objects["Job"].values()):
            if not job["status"].get("conditions"):
                self._sync(job)

    def _sync(self, job: Object) -> None:
        spec, pods = job["spec"], self._uncounted.setdefault(job["metadata"]["uid"], [])
        outcomes = [self._outcome(job, pod) for pod in pods]
        pods[:] = [pod for pod, outcome in zip(pods, outcomes, strict=True) if outcome == "active"]
        counts = Counter(outcomes)
        status = {key: job["status"].get(key, 0) + counts[key] for key in ("succeeded", "failed")}
        parallelism = spec.get("parallelism", 1)
        missing = spec.get("completions", parallelism) - status["succeeded"]
        if status["failed"] > spec.get("backoffLimit", _BACKOFF_LIMIT):
            status["conditions"] = [_ending("Failed", "BackoffLimitExceeded")]
            while pods:
                self._api.delete("Pod", pods.pop())
        elif missing <= 0:
            status["conditions"] = [_ending("Complete", "CompletionsReached")]
        else:
            pods += [self._create_pod(job) for _ in range(min(parallelism, missing) - len(pods))]
        status = {key: value for key, value in (status | {"active": len(pods)}).items() if value}
        if status != job["status"]:
            job["status"] = status
            self._api.changed(job)

    def _outcome(self, job: Object, pod: Object) -> str:
        metadata, policy = pod["metadata"], job["spec"].get("podFailurePolicy")
        if pod["status"]["phase"] == "Succeeded":
            return "succeeded"
        exists = (metadata["namespace"], metadata["name"]) in self._api.objects["Pod"]
        # With a failure policy, a pod that is stopping is counted only once it has stopped.
        if exists and not is_finished(pod) and (policy or is_live(pod)):
            return "active"
        return "ignored" if policy and _action(policy, pod) == "Ignore" else "failed"


def _action(policy: Object, pod: Object) -> str:
    """Of the first rule that matches. No container runs, so no rule on exit codes does."""
    conditions = {(each["type"], each["status"]) for each in pod["status"].get("conditions", ())}
    for rule in policy["rules"]:
        patterns = rule.get("onPodConditions", ())
        if conditions & {(each["type"], each.get("status", "True")) for each in patterns}:
            return str(rule["action"])
    return "Count"


def _ending(kind: str, reason: str) -> Object:
    return {"type": kind, "status": "True", "reason": reason}
