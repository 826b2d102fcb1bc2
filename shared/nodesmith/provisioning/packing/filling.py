"""Fills many empty nodes side by side, each with the pods that are worth most for their room."""

import numpy as np

from nodesmith.provisioning.allowance import Floats
from nodesmith.provisioning.packing.effort import Effort
from nodesmith.provisioning.packing.puzzle import Puzzle
from nodesmith.scheduling.node_affinity import Indices
from nodesmith.scheduling.resources import Amounts


def filled(
    puzzle: Puzzle,
    kinds: Indices,
    stock: Amounts,
    values: Floats,
    types: Indices,
    firsts: Indices,
    thrift: Floats,
    effort: Effort,
) -> Amounts:
    """Pods by node and kind. Each node has its type, its first pod, and its `thrift`.

    At a thrift of one a pod counts by its value for the room it takes, and at nought by its value.
    Only the first cap of each kind is heeded.
    """
    requests, room = puzzle.requests[kinds], puzzle.room[types]
    tallies, tally_of = np.unique(puzzle.caps.first_tally[kinds], return_inverse=True)
    capped = tallies[tally_of] >= 0
    spare = puzzle.caps.first_spare[kinds]
    held = np.zeros((len(types), len(tallies)), dtype=np.int64)
    loads = np.zeros((len(types), len(kinds)), dtype=np.int64)
    wanted = np.where(puzzle.eligible[np.ix_(kinds, types)].T, values, 0).astype(np.float32)
    # Single precision is twice as fast, and only chooses; what fits is decided exactly.
    small, thrifts = requests.astype(np.float32), thrift.astype(np.float32)

    nodes, picks, pods = np.arange(len(types)), firsts, np.ones(len(types), dtype=np.int64)
    while len(nodes):
        loads[nodes, picks] += pods
        room[nodes] -= requests[picks] * pods[:, None]
        held[nodes, tally_of[picks]] += pods * capped[picks]
        wanted[nodes, picks] *= loads[nodes, picks] < stock[picks]
        hit = nodes[capped[picks]]
        wanted[hit] *= held[hit][:, tally_of] <= spare

        scale = (1 / np.maximum(room[nodes], 0.5)).astype(np.float32)
        share = scale[:, :1] * small[:, 0]
        for resource in range(1, small.shape[1]):
            np.maximum(share, scale[:, resource, None] * small[:, resource], out=share)
        score = wanted[nodes] * (share <= 1.000001) / (1 + thrifts[nodes, None] * (share - 1))
        picks = score.argmax(axis=1)
        effort.spend(30, 5 * score.size)
        going = score[np.arange(len(nodes)), picks] > 0
        asked = requests[picks]
        fitting = np.where(asked > 0, room[nodes] // np.maximum(asked, 1), np.inf).min(axis=1)
        going &= fitting >= 1
        # Half of what fits, so that the mix can still be set right.
        pods = np.minimum(
            np.where(capped[picks], 1, (fitting + 1) // 2), stock[picks] - loads[nodes, picks]
        )
        nodes, picks, pods = nodes[going], picks[going], pods[going].astype(np.int64)
    return loads
