"""Inputs for each hash that is stored. Never edit them: hashes-v1.json has the results."""

from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

from nodesmith.control.agenda import Drain, Replacement
from nodesmith.control.assisting.static_pools import static_pool_name
from nodesmith.control.draining import placeholders
from nodesmith.control.drift import Image, drift_cause
from nodesmith.control.entries import Entry
from nodesmith.control.migrating.record import migration_id
from nodesmith.disruption.due import expires_at
from nodesmith.disruption.moves import Due, Reason
from nodesmith.migration.estate import Estate, Identity, Network, Pool
from nodesmith.migration.request import Goal, Request
from nodesmith.model import maintenance, policy
from nodesmith.model.availability import PodBudget
from nodesmith.model.catalog import Shortage
from nodesmith.model.digest import digest
from nodesmith.model.finding import Subject
from nodesmith.model.nodepools import NodeClass, NodePool
from nodesmith.model.overlays import NodeOverlay
from nodesmith.model.pods import Needs
from nodesmith.model.requirements import Requirement
from nodesmith.model.snapshot import Shape
from nodesmith.model.taints import Taint, Toleration
from nodesmith.model.topology import HostPort, PodSelector, PodTerm, Spread
from nodesmith.provisioning.groups import Group
from nodesmith.provisioning.templates import Template

NOON = datetime(2026, 3, 4, 12, tzinfo=UTC)
CLUSTER = policy.ClusterId("00000000-0000-0000-0000-000000000000", "shop", "east")
TERM = (Requirement("team", "In", ("shop",)),)
WEB = PodSelector(labels=TERM, namespaces=("default",))
NEEDS = Needs(
    amounts=(("cpu", 1000), ("pods", 1)),
    node_terms=(TERM,),
    tolerations=(Toleration(key="team", value="shop"),),
    anti_affinity=(PodTerm(pods=WEB, key="host"),),
    spreads=(Spread(pods=WEB, key="zone"),),
    ports=(HostPort(port=80),),
)
NODE_CLASS = NodeClass(name="default", fips=True, kubelet_config={"b": 1, "a": [2.5]})
NODE_POOL = NodePool(
    name="shop",
    requirements=TERM,
    labels={"team": "shop", "floor": "2"},
    taints=(Taint(key="team", effect="NoSchedule"),),
    expire_after=timedelta(days=30),
)
POLICY = policy.PolicySpec(
    cluster_id=str(CLUSTER),
    mode="provision",
    prices=policy.Prices(
        reservations=(policy.Reservation(vm_size="Standard_D4s_v5", count=2),),
        savings_plans=(policy.SavingsPlan(usd_per_hour=1.5, discount_percent=20.0),),
    ),
    maintenance=maintenance.Maintenance(
        windows=(maintenance.Window(start="01:00", end="05:00"),),
        freezes=(maintenance.Freeze(start="2026-12-20", end="2026-12-31"),),
    ),
    disruption=maintenance.Disruption(handed_over=(maintenance.HandedOver(agent_pool="old"),)),
)
SHAPE = Shape("71a2404b350d", "Standard_D4s_v5", "1", "spot")
DUE = Due(Reason.RETIRED, "its NodePool has been retired")
# Every struct that is hashed is in one of these.
VALUES = {
    "needs": NEEDS,
    "node class": NODE_CLASS,
    "NodePool": NODE_POOL,
    "policy": POLICY,
    "shape": SHAPE,
    "due": {"node": DUE},
    "request": Request(to=Goal.NAP, pools=("old",)),
    "agent pool": Pool(name="old", count=3, node_labels={"b": "1", "a": "2"}),
    "network": Network(network_plugin="azure"),
    "identity": (Identity(type="SystemAssigned"), True),
    "overlay": NodeOverlay(name="cheap", requirements=TERM, repricing=(0.5, 0.0)),
    "shortage": Shortage(until=NOON, reason="no capacity"),
    "budget": PodBudget(key="default/web", pods=WEB, min_available="50%"),
    "workload": Subject("Deployment", "web", "default"),
    "plain values": [["a", "é"], NOON, {"b": None, "a": 1.5}, {"y", "x"}],
}


def cause_of(node_class):
    objects = SimpleNamespace(node_pools=[NODE_POOL], node_classes=[node_class])
    facts = SimpleNamespace(cluster=SimpleNamespace(version="1.34.3"))
    images = {"ns1": Image(latest="Ubuntu-202603.01.0", first="", read_at=NOON)}
    return drift_cause(SimpleNamespace(objects=objects, policy=POLICY), facts, "shop", images)


def template_of(node_class):
    return Template(NODE_POOL, node_class, NODE_POOL.labels, 110).digest


def of_values():
    times = {"since": NOON, "deadline": NOON}
    drain = Drain(id="7317f420", due=DUE, saving=0, node_pool="shop", steps=[], **times)
    new = Replacement(name="new", node_pool="shop", shape=SHAPE, labels={}, max_pods=1, capacity={})
    estate = Estate(
        name="east", location="eastus", pools=(VALUES["agent pool"],), network=Network()
    )
    node = SimpleNamespace(name="node", created_at=NOON)
    return {name: digest(value) for name, value in VALUES.items()} | {
        "group": Group(NEEDS, (), (), ()).digest,
        "template": template_of(NODE_CLASS),
        "drift cause": cause_of(NODE_CLASS),
        "aspects": estate.aspects(),
        "migration id": migration_id(CLUSTER, "key"),
        "history entry": Entry(at=NOON, code="drained", message="Done", pods={"a": "b"}).id,
        "static NodePool": static_pool_name(drain, new),
        "placeholder": placeholders._name(SimpleNamespace(drain=drain), new),
        "expiry": expires_at(node, NODE_POOL).isoformat(),
    }
