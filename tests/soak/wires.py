"""Every call of the app to Blob storage, Kubernetes or ARM passes here, and may go wrong."""

import copy
import dataclasses
import json
from datetime import timedelta
from unittest.mock import patch

from nodesmith.adapters.kubernetes import KubernetesCluster
from nodesmith.control.backoff import Backoff
from nodesmith.control.ports import KubernetesError, StoreError, Superseded
from nodesmith.control.tick import LOOP_LEASE
from nodesmith.sandbox.arm.authority import APP_PRINCIPAL
from nodesmith.sandbox.arm.replies import ArmRefused, Refused, Reply
from nodesmith.sandbox.simulated.api_server import AsUser
from nodesmith.sandbox.simulated.azure import DirectAks, DirectCompute
from tests.soak.runs import SkewedClock
from tests.support.worlds import Crash

_ANYWHERE = ("crash", "stall", "stall-after", "refusal")
_OF_WRITES = ("crash-after", "lost-reply", "late-write")
_OF_LISTS = ("stale-list", "partial-list")
FAULTS = (*_ANYWHERE, *_OF_WRITES, *_OF_LISTS)
# Most calls are idle reads. The harm is done around the few that change something.
_AT_AN_ACT, _AFTER_AN_ACT, _AT_A_LIST_OF_ARM = 40, 4, 15
# In most seeds one kind of call goes wrong very often, so that rare meetings of faults come about.
SORE_SPOTS = (
    *("ARM PUT", "ARM POST", "ARM POST", "ARM DELETE", "/machines", "/machines", "/agentPools"),
    *(
        "/eviction",
        "PATCH /api/v1/nodes",
        "PATCH /api/v1/namespaces",
        "write state",
        "write agenda",
    ),
)
_AT_A_SORE_SPOT = 0.3
_STALE_FOR = timedelta(minutes=2)


class Wires:
    def __init__(self, simulation):
        self.simulation, self.chance = simulation, simulation.chance("wires")
        self.dispatcher, self.timeline = simulation.dispatcher, simulation.timeline
        self.faults, self.rate, self.sore_spots = (), 0.0, ()
        self._answers = {}

    def ports(self):
        world = self.simulation.world
        clock, store, arm = SkewedClock(world.clock, self.dispatcher), _Store(self), _Arm(self)
        backoff = Backoff(store, clock, world.cluster.id.subscription)
        compute = "/subscriptions/{}/providers/Microsoft.Compute".format
        return dataclasses.replace(
            world.app.ports,
            clock=clock,
            store=store,
            kubernetes=lambda _: KubernetesCluster(_Kubernetes(self)),
            aks=lambda cluster: DirectAks(arm, str(cluster), backoff, APP_PRINCIPAL),
            compute=lambda own: DirectCompute(arm, compute(own), backoff, APP_PRINCIPAL),
        )

    def call(self, label, perform, fail, weight=1, writes=False, spoil=None):
        """`fail` is told whether the call may have taken effect. `spoil` mars a list."""
        run = self.dispatcher.current
        if run.is_dead:
            raise Crash
        run.calls += 1
        self.timeline.mark(label)
        weight = max(weight, _AFTER_AN_ACT * run.has_acted)
        is_sore = self.rate and any(spot in label for spot in self.sore_spots)
        if self.chance.random() >= (_AT_A_SORE_SPOT if is_sore else self.rate * weight):
            return perform()
        kinds = (*_ANYWHERE, *_OF_WRITES * writes, *_OF_LISTS * bool(spoil))
        possible = [f for f in kinds if f in self.faults]
        if not possible:
            return perform()
        fault = self.chance.choice(possible)
        self.timeline.counts[fault] += 1
        self.timeline.say(run.name, f"[{fault}] at {label}")
        if writes and "blob" not in label:
            self.simulation.meddle_soon()
        return self._go_wrong(fault, perform, fail, spoil)

    def _go_wrong(self, fault, perform, fail, spoil):
        if fault == "crash":
            self.dispatcher.kill()
        if fault == "refusal":
            return fail(False)
        if fault == "late-write":
            self.simulation.judge.freeze(self.dispatcher.current)
            self.timeline.after(self.chance.choice((1, 10, 45)), self._as_sent(perform))
            return fail(True)
        if fault == "stall":
            self._stall()
        result = perform()
        if fault == "crash-after":
            self.dispatcher.kill()
        if fault == "stall-after":
            self._stall()
        if fault == "lost-reply":
            return fail(True)
        return spoil(fault, result) if fault in _OF_LISTS else result

    def _as_sent(self, perform):
        """A late write is judged by what its run knew when it sent it."""
        run = self.dispatcher.current
        then = {"calls": run.calls, "failed_read": run.failed_read, "blobs": dict(run.blobs)}

        def arrive():
            with patch.multiple(run, **then):
                perform()

        return arrive

    def _stall(self):
        self.simulation.judge.freeze(self.dispatcher.current)
        self.dispatcher.stall(self.chance.choice((3, 10, 30, 70, 70, 130, 330, 560)))

    def remember(self, path, answer):
        now = self.simulation.world.clock.now()
        known = self._answers.setdefault(path, [])
        known[:] = [(at, each) for at, each in known if now - at <= _STALE_FOR] + [(now, answer)]

    def older_answer(self, path):
        return self._answers[path][0][1]


class _Store:
    def __init__(self, wires):
        self._wires, self._store = wires, wires.simulation.world.store

    def read(self, name):
        run, judge = self._wires.dispatcher.current, self._wires.simulation.judge

        def perform():
            if blob := self._store.read(name):
                judge.sees_blob(run, name, blob.data)
            return blob

        return self._call("read", name, perform)

    def write(self, name, data, etag):
        run, judge = self._wires.dispatcher.current, self._wires.simulation.judge

        def perform():
            replaced = self._store.read(name)
            new = self._store.write(name, data, etag)
            judge.stores_blob(run, name, data, replaced)
            return new

        is_vital = name.endswith(("state.json", "agenda.json")) or "/migrations/" in name
        return self._call("write", name, perform, weight=3 if is_vital else 1, writes=True)

    def names(self, prefix):
        return self._call("list", prefix, lambda: self._store.names(prefix))

    def delete(self, name):
        return self._call("delete", name, lambda: self._store.delete(name), writes=True)

    def lease(self, name, seconds):
        # A function may visit the cluster more than once, and reads it afresh each time.
        run = self._wires.dispatcher.current
        run.failed_read = ""
        if name.endswith(f"/{LOOP_LEASE}"):
            run.marked.clear()
        lease = self._call("lease", name, lambda: self._store.lease(name, seconds), writes=True)
        return lease and _Lease(self._call, lease)

    def _call(self, verb, name, perform, **options):
        def fail(may_have_worked):
            # The SDK sends a write again, and that repeat then fails its condition.
            is_repeat = may_have_worked and self._wires.chance.random() < 0.5
            raise (Superseded if is_repeat else StoreError)(f"Blob storage: could not {verb} it")

        label = f"blob {verb} {name.rpartition('/')[2]}"
        return self._wires.call(label, _late(self._wires, perform), fail, **options)


def _late(wires, perform):
    """Nobody hears the answer to a write that arrives after its run has given up."""
    run = wires.dispatcher.current

    def arrive():
        try:
            return perform()
        except Superseded:
            if wires.dispatcher.current is run:
                raise

    return arrive


class _Lease:
    def __init__(self, call, lease):
        self.renew = lambda: call("renew", lease.name, lease.renew)
        self.release = lambda: call("release", lease.name, lease.release)


class _Kubernetes:
    def __init__(self, wires):
        simulation = wires.simulation
        self._wires, self._judge = wires, simulation.judge
        self._server = AsUser(simulation.api, APP_PRINCIPAL)

    def request(self, method, path, body=None):
        wires, writes = self._wires, method != "GET"
        run, is_cached = wires.dispatcher.current, "resourceVersion=" in path
        is_act = writes and not path.endswith(("/events", "nodepools/default/status"))

        def perform():
            if writes:
                run.has_acted |= is_act
                send = lambda: self._server.request(method, path, body)  # noqa: E731
                return self._judge.writes_to_kubernetes(run, method, path, body, send)
            answer = self._server.request(method, path)
            if is_cached:
                wires.remember(path, answer)
            return answer

        def fail(may_have_worked):
            run.failed_read = run.failed_read if writes else path
            status = wires.chance.choice(
                (0, 500, 504) if may_have_worked else (0, 429, 500, 503, *[409] * can_conflict)
            )
            if not status:
                raise KubernetesError("Kubernetes: no answer")
            return status, json.dumps({"message": f"injected {status}"}).encode()

        def spoil(fault, answer):
            """Only the cache can be stale. A list that is cut short does not parse."""
            if fault == "stale-list":
                return wires.older_answer(path) if is_cached else answer
            run.failed_read = path if answer[0] == 200 else run.failed_read
            return answer[0], answer[1][: len(answer[1]) // 2]

        # Only these are conditional on a version, of the object or of its budget.
        can_conflict = path.endswith("/eviction") or "resourceVersion" in str(body)
        weight = _AT_AN_ACT if is_act else 3 if is_cached else 1
        label = f"{method} {path.partition('limit=2000')[0]}"
        return wires.call(label, perform, fail, weight, writes, spoil if "?" in path else None)


class _Arm:
    def __init__(self, wires):
        self._wires, self._routes = wires, wires.simulation.world.arm

    def handle(self, request):
        wires, writes = self._wires, request.method != "GET"
        run, chance = wires.dispatcher.current, wires.chance
        is_list = request.url.endswith(("/agentPools", "/machines"))

        def note(reply):
            # A removal rests on neither of these, and a pool that is gone is an answer.
            is_vital = "Microsoft.ContainerService" in request.url and reply.status != 404
            if not writes and reply.status >= 300 and is_vital:
                run.failed_read = request.path
            return reply

        def perform():
            if writes:
                run.has_acted = True
                send = lambda: self._routes.handle(request)  # noqa: E731
                return wires.simulation.judge.writes_to_arm(run, request, send)
            reply = self._routes.handle(request)
            if is_list and reply.status == 200:
                wires.remember(request.url, copy.deepcopy(reply))
                if request.url.endswith("/machines"):
                    pool = wires.simulation.world.cluster.pools[request.url.split("/")[-2]]
                    run.machines[pool.name] = {vm.name for vm in pool.vms}
            return note(reply)

        def fail(may_have_worked):
            unknown = [ArmRefused(500, "InternalError", "x"), ArmRefused(504, "Timeout", "x")]
            busy = "There is an in progress operation on the managed cluster."
            refused = [
                ArmRefused(429, "SubscriptionRequestsThrottled", "x", chance.choice((5, 60, 300))),
                *[Refused(409, "OperationNotAllowed", busy)] * writes,
            ]
            return note(chance.choice(unknown if may_have_worked else unknown + refused).reply)

        def spoil(fault, reply):
            """ARM's lists can be behind or short, and say nothing of it."""
            if reply.status != 200:
                return reply
            if fault == "stale-list":
                return copy.deepcopy(wires.older_answer(request.url))
            some = [each for each in reply.body["value"] if chance.random() < 0.5]
            return Reply(200, reply.body | {"value": some})

        weight = _AT_AN_ACT if writes else _AT_A_LIST_OF_ARM if is_list else 3
        weight = weight if "ContainerService" in request.url else 0.2
        label = f"ARM {request.method} {'/'.join(request.path.split('/')[-3:])}"
        return wires.call(label, perform, fail, weight, writes, spoil if is_list else None)
