"""`make soak`: plays seeds on every core, and exits with 1 if any breaks a rule."""

import argparse
import gc
import os
import sys
import time
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial

from tests.soak.guards import GUARDS, without
from tests.soak.simulation import Simulation

_REPORTS_EVERY = 25


def play(seed, guard=None):
    with without(guard):
        try:
            timeline = Simulation(seed).play()
        except Exception:
            return seed, [("simulator", traceback.format_exc())], Counter()
    gc.collect()
    if guard and timeline.violations and play(seed)[1]:
        return seed, [], timeline.counts  # It fails with the guard, too.
    return seed, timeline.violations[:1], timeline.counts


def _warm_up():
    """What is imported lives for good, and the collector need not look at it after each seed."""
    gc.set_threshold(200_000, 50, 1000)
    Simulation(0)
    gc.collect()
    gc.freeze()


def soak(seeds, minutes, jobs, guard=None):
    started, counts, failures, played = time.monotonic(), Counter(), [], 0

    def report():
        """Results come in order, so a batch that is interrupted has played these in a row."""
        took, broken = time.monotonic() - started, dict(Counter(failures)) or "none"
        print(f"{played} seeds from {seeds[0]} in {took:.0f} s; violations: {broken}", flush=True)

    with ProcessPoolExecutor(jobs, initializer=_warm_up) as pool:
        for seed, violations, own in pool.map(partial(play, guard=guard), seeds):
            played, counts = played + 1, counts + own
            for rule, what in violations:
                failures.append(rule)
                print(f"seed {seed}: {rule}: {what}", flush=True)
            if not (guard or played % _REPORTS_EVERY or played == len(seeds)):
                report()
            if time.monotonic() - started > minutes * 60 or (guard and failures):
                pool.shutdown(cancel_futures=True)
                break
    if not guard:
        print(", ".join(f"{number} {what}" for what, number in counts.most_common()))
        report()
    return failures


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--seeds", type=int, default=200)
    parser.add_argument("--minutes", type=float, default=120, help="stop after so long")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--replay", type=int, metavar="SEED", help="print all that happens in it")
    parser.add_argument(
        "--without", choices=[*GUARDS, "each"], help="remove a guard, which must be caught"
    )
    options = parser.parse_args()
    if options.replay is not None:
        _warm_up()
        with without(options.without):
            timeline = Simulation(options.replay).play()
        print(*timeline.lines, f"checksum {timeline.checksum:08x}", sep="\n")
        return bool(timeline.violations)
    run = partial(
        soak, range(options.first, options.first + options.seeds), options.minutes, options.jobs
    )
    if not options.without:
        return bool(run())
    missed = []
    for guard in GUARDS if options.without == "each" else [options.without]:
        print(f"Without {guard}:", flush=True)
        missed += [guard] * (not run(guard))
    print(f"Not caught: {', '.join(missed)}" if missed else "Each was caught.")
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())
