"""Random workloads, each of which some node of the scene's NodePool can hold."""

from nodesmith.sandbox import fixtures
from nodesmith.sandbox.pod_runner import STARTS_IN, STOPS_IN
from tests.soak.judge import SECRET
from tests.soak.losses import SAFE_TO_EVICT
from tests.soak.truth import DO_NOT_DISRUPT
from tests.support.objects import SPOT_TOLERATION, ZONE, apart, spread, term


def workload(chance, name, plain=False, **fields):
    """With its Service and budget, if it has them. The stand-in for NAP knows only plain ones."""
    replicas = chance.choice((1, 1, 2, 3, 4, 6))
    cpu = chance.choice(("300m", "500m", "1") if plain else ("300m", "1", "1", "2", "3", "5"))
    if not plain:
        fields |= chance.choice(
            (
                *[{}] * 5,
                {"nodeSelector": {ZONE: f"eastus-{chance.choice('123')}"}},
                {"affinity": apart(term(name))},
                {"topologySpreadConstraints": [spread(name)]},
            )
        )
        fields |= chance.choice(({}, {"tolerations": [SPOT_TOLERATION]}))
    body = fixtures.deployment(name, replicas, cpu, "512Mi", **fields)
    body["spec"]["template"]["spec"]["containers"][0]["env"] = [{"name": "KEY", "value": SECRET}]
    annotations = {
        STARTS_IN: chance.choice(("0", "0", "20", "90")),
        STOPS_IN: chance.choice(("0", "0", "20")),
    }
    if not plain and chance.random() < 0.1:
        annotations |= chance.choice(({DO_NOT_DISRUPT: "true"}, {SAFE_TO_EVICT: "false"}))
    body["kind"] = "StatefulSet" if chance.random() < 0.12 else "Deployment"
    objects = [fixtures.annotated(body, annotations)]
    if chance.random() < 0.5:
        objects.append(fixtures.service(name, type=chance.choice(("ClusterIP", "LoadBalancer"))))
    if chance.random() < 0.4:
        objects.append(fixtures.pod_budget(name, maxUnavailable=1))
    return objects
