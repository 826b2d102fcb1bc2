"""Random pod specs, from few enough values that their rules run into each other."""

from tests.oracle.reference import RACK
from tests.support.objects import (
    CAPACITY,
    HOST,
    PREFERRED,
    REQUIRED,
    SKU,
    SPOT_TOLERATION,
    ZONE,
    node_affinity,
    require,
)

ZONES = ["eastus-1", "eastus-2", "eastus-3"]
APPS = ["a", "b", "c", "d"]


class PodSpecs:
    def __init__(self, random, prefix):
        self.random, self.pick, self.prefix = random, random.choice, prefix
        self.namespaces = [f"{prefix}-one", f"{prefix}-two"]

    def chance(self, probability):
        return self.random.random() < probability

    def some(self, choices, most):
        return self.random.sample(choices, self.random.randint(1, most))

    def namespace(self):
        return self.namespaces[self.chance(0.15)]

    def labels(self, app):
        return {"app": app, "tier": self.pick("xy"), "revision": self.pick("12")}

    def container(self, name, **fields):
        amounts = {"cpu": self.pick(["50m", "200m", "0.5", "900m", "1500m", "3"])}
        if self.chance(0.5):
            amounts["memory"] = self.pick(["100Mi", "1e9", "2.5Gi", "5G"])
        resources = self.pick([{"requests": amounts}] * 4 + [{"limits": amounts}, {}])
        return {"name": name, "image": "none", "resources": resources, **fields}

    def port(self, numbers=(80, 81)):
        number = self.pick(numbers)
        port = {"containerPort": number, "hostPort": number}
        port |= self.pick([{}, {}, {"protocol": "UDP"}])
        return port | self.pick([{}, {}, {"hostIP": "10.0.0.1"}, {"hostIP": "10.0.0.2"}])

    def node_requirement(self):
        return self.pick(
            [
                require(ZONE, *self.some(ZONES, 2)),
                require(ZONE, *self.some(ZONES, 2)),
                require(ZONE, self.pick(ZONES), operator="NotIn"),
                require(CAPACITY, self.pick(["spot", "on-demand"])),
                require("beta.kubernetes.io/arch", self.pick(["amd64", "arm64"])),
                require(SKU + "cpu", self.pick("24"), operator="Gt"),
                require(SKU + "memory", "20000", operator="Lt"),
                require(SKU + "gpu-manufacturer", operator=self.pick(["Exists", "DoesNotExist"])),
                require(RACK, self.pick("pq"), operator=self.pick(["In", "NotIn"])),
                require("team", "blue", operator=self.pick(["In", "NotIn"])),
            ]
        )

    def selector(self, app):
        own, other = {"matchLabels": {"app": app}}, {"matchLabels": {"app": self.pick(APPS)}}
        broad = [
            {"matchLabels": {"tier": self.pick("xy")}},
            {"matchExpressions": [require("app", *self.some(APPS, 3))]},
            {"matchExpressions": [require("app", app, "agent", operator="NotIn")]},
        ]
        rare = [{"matchLabels": {"app": "agent"}}, {}, None]
        return self.pick(rare if self.chance(0.06) else [own] * 4 + [other] * 2 + broad)

    def term(self, app):
        term = {"topologyKey": self.pick([ZONE] * 5 + [HOST] * 5 + [CAPACITY, RACK])}
        if (selector := self.selector(app)) is not None:
            term["labelSelector"] = selector
            if self.chance(0.15):
                term["matchLabelKeys"] = ["revision"]
        return term

    def pod_term(self, app):
        term = self.term(app)
        if "matchLabelKeys" in term and self.chance(0.3):
            term["mismatchLabelKeys"] = term.pop("matchLabelKeys")
        reach = [
            {"namespaces": self.some(self.namespaces, 2)},
            {"namespaceSelector": {}},
            {"namespaceSelector": {"matchLabels": {"team": "two"}}},
        ]
        return term | (self.pick(reach) if self.chance(0.2) else {})

    def pod_affinity(self, app, required, preferred):
        rules = {}
        if self.chance(required):
            rules[REQUIRED] = [self.pod_term(app) for _ in range(1 + self.chance(0.2))]
        if self.chance(preferred):
            weight = self.random.randint(1, 100)
            rules[PREFERRED] = [{"weight": weight, "podAffinityTerm": self.pod_term(app)}]
        return rules

    def spread(self, app):
        hard = self.chance(0.75)
        spread = self.term(app) | {
            "maxSkew": self.pick([1, 1, 1, 2]),
            "whenUnsatisfiable": "DoNotSchedule" if hard else "ScheduleAnyway",
        }
        if hard and self.chance(0.2):
            spread["minDomains"] = self.pick([2, 3, 4])
        if self.chance(0.2):
            spread["nodeAffinityPolicy"] = "Ignore"
        return spread | ({"nodeTaintsPolicy": "Honor"} if self.chance(0.3) else {})

    def pending(self, app):
        spec = self._sized()
        required = [self.some([self.node_requirement() for _ in range(2)], 2) for _ in range(2)]
        spec["affinity"] = node_affinity(
            *(self.some(required, 2) if self.chance(0.25) else ()),
            preferred=[(self.pick([1, 50]), self.node_requirement())] * self.chance(0.15),
        ) | {
            "podAffinity": self.pod_affinity(app, 0.2, 0.1),
            "podAntiAffinity": self.pod_affinity(app, 0.3, 0.1),
        }
        spreads = [self.spread(app) for _ in range(self.pick([0, 0, 0, 1, 1, 2]))]
        spec["topologySpreadConstraints"] = list({s["topologyKey"]: s for s in spreads}.values())
        tolerations = [
            {"key": "special", "operator": "Exists"},
            {"key": "special", "value": "yes", "effect": "NoSchedule"},
            SPOT_TOLERATION,
        ]
        spec["tolerations"] = [each for each in tolerations if self.chance(0.4)]
        if self.chance(0.08):
            spec["nodeSelector"] = {ZONE: self.pick(ZONES)}
        if self.chance(0.15):
            spec["priorityClassName"] = f"{self.prefix}-high"
        return spec

    def _sized(self):
        main = self.container("main")
        spec = {"containers": [main]}
        if self.chance(0.06):
            main["resources"] = {"requests": {"cpu": "100m"}}
            spec["resources"] = {"requests": {"cpu": self.pick(["1", "2500m"])}}
        elif self.chance(0.2):
            spec["initContainers"] = [
                self.container(name, **self.pick([{}, {"restartPolicy": "Always"}]))
                for name in ("first", "second")
            ]
        extras = [{"nvidia.com/gpu": "1"}, {"ephemeral-storage": self.pick(["12Gi", "50G"])}]
        if self.chance(0.1):
            main["resources"]["limits"] = main["resources"].get("limits", {}) | self.pick(extras)
        if self.chance(0.15):
            self.pick([main, *spec.get("initContainers", [])[:1]])["ports"] = [self.port()]
        elif self.chance(0.03):
            spec["hostNetwork"], main["ports"] = True, [{"containerPort": 80}]
        if self.chance(0.06):
            spec["runtimeClassName"] = f"{self.prefix}-kata"
        return spec
