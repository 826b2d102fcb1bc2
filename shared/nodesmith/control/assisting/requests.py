"""What a user can ask of assist mode. The next review acts on it."""

from nodesmith.control.agenda import Agenda, amend_agenda
from nodesmith.control.ports import Ports
from nodesmith.control.registry import Registry
from nodesmith.errors import InputError
from nodesmith.model.policy import ClusterId


def request_rebalance(ports: Ports, cluster: ClusterId, undo: bool = False) -> None:
    policy = Registry(ports.store).policy(cluster)
    if policy is None or policy.spec.mode != "assist":
        raise InputError(f"{cluster.name} is not in assist mode; set `mode: assist` in its policy")
    now = ports.clock.now()

    def ask(agenda: Agenda) -> None:
        agenda.rebalance, agenda.next_review = "undo" if undo else "asked", None
        agenda.rebalance_asked_at = now
        what = "Giving our static NodePools' pods back to NAP" if undo else "A rebalance"
        agenda.note(now, "requested", f"{what} has been asked for")

    amend_agenda(ports.store, cluster, ask)
