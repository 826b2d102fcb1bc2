"""minValues: a node's pods must fit on sizes with that many values of a label among them."""

import numpy as np

from nodesmith.scheduling.node_affinity import Indices, Mask


def values_among(holding: Mask, size_of: Indices, value_of: Indices) -> int:
    """Over one NodePool's offerings. `value_of` is -1 for an offering without the label.

    As in Karpenter, a size brings all its values, such as zones that the pods could not use.
    """
    values = np.unique(value_of[np.isin(size_of, size_of[holding])])
    return int((values >= 0).sum())
