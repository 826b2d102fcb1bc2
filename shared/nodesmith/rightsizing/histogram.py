"""Counts of amounts, in buckets that are each 5% wider than the last."""

import math
from collections import Counter
from collections.abc import Iterable

# By bucket: how many amounts fell into it. Empty buckets are left out.
Histogram = dict[int, int]

_GROWTH = 1.05


def add(histogram: Histogram, amount: int) -> None:
    bucket = math.ceil(math.log(max(amount, 1), _GROWTH))
    histogram[bucket] = histogram.get(bucket, 0) + 1


def percentile(histograms: Iterable[Histogram], percent: float) -> int:
    """The top of its bucket, so it errs upwards."""
    counts = sum(map(Counter, histograms), Counter[int]())
    wanted, seen = counts.total() * percent / 100, 0
    for bucket in sorted(counts):
        seen += counts[bucket]
        if seen >= wanted:
            return math.ceil(_GROWTH**bucket)
    return 0
