"""Keeps the linear programme small: similar kinds are spread over the types in equal shares."""

import numpy as np

from nodesmith.provisioning.packing.measures import nodes_anyway, nodes_forced
from nodesmith.provisioning.packing.puzzle import Puzzle
from nodesmith.scheduling.node_affinity import Indices, Mask
from nodesmith.scheduling.resources import Amounts

# In doublings, the width of a bundle: in its mix of resources, in size, and in nodes forced.
_WIDTHS = (
    *((0.1, 0.1, 0.1), (0.25, 0.5, 0.25), (0.5, 1, 0.5), (0.5, 2, 0.5), (1, 2, 0.5)),
    *((1, 4, 1), (2, 8, 1), (3, 99, 2), (99, 99, 99)),
)
_CAPPED = 5


def pairs(puzzle: Puzzle, kinds: Indices, eligible: Mask) -> Amounts:
    """For each kind, with types. A pair with a cap counts for more, since it adds a row."""
    sizes: Amounts = eligible.sum(axis=1) * np.where(puzzle.caps.first_tally[kinds] < 0, 1, _CAPPED)
    return sizes


def bundled(puzzle: Puzzle, kinds: Indices, counts: Amounts, eligible: Mask, most: int) -> Indices:
    """Each kind's bundle: the narrowest that make at most `most` pairs, or else the widest."""
    if pairs(puzzle, kinds, eligible).sum() <= most:
        return np.arange(len(kinds))
    anyway = nodes_anyway(puzzle, kinds, counts)
    forced = np.maximum(nodes_forced(puzzle, kinds, counts) / anyway, 1)
    choices = eligible.sum(axis=1) * np.where(forced > 1, _CAPPED, 1)
    sizes = np.log2(1 + puzzle.requests[kinds])
    masks: dict[bytes, int] = {}
    exact = [[masks.setdefault(row.tobytes(), len(masks)) for row in eligible]]
    exact += [puzzle.priority[kinds].tolist()] if len(puzzle.left) else []
    for mix, size, nodes in _WIDTHS:
        columns = (
            *exact,
            (sizes[:, 1] - sizes[:, 0]) // mix,
            sizes[:, [0, *range(2, sizes.shape[1])]] // size,
            np.ceil(np.log2(forced) / nodes),
        )
        _, firsts, bundle_of = np.unique(
            np.column_stack(columns), axis=0, return_index=True, return_inverse=True
        )
        if choices[firsts].sum() <= most:
            break
    return bundle_of.reshape(-1)
