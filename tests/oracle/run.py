"""`make oracle`: tries COUNT seeds from FIRST on, and exits with 1 on any disagreement."""

import sys
from collections import Counter

from tests.oracle.bench import scheduler_bench
from tests.oracle.cases import Case
from tests.oracle.trial import Disagreement, Trial, plan_for

# Volumes and namespaces pile up, and would slow the control plane down.
_CASES_PER_BENCH = 250


def main(first, count):
    counts = Counter(disagreements=0)
    for start in range(first, first + count, _CASES_PER_BENCH):
        with scheduler_bench() as bench:
            for seed in range(start, min(start + _CASES_PER_BENCH, first + count)):
                case = Case(seed)
                try:
                    counts.update(Trial(bench, case, *plan_for(case)).run())
                except Disagreement as disagreement:
                    counts.update(cases=1, disagreements=1)
                    print(f"seed {seed}: {disagreement}", flush=True)
        print(", ".join(f"{number} {what}" for what, number in counts.items()), flush=True)
    return bool(counts["disagreements"])


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
