"""The scenarios to measure: those of a folder, or generated ones."""

import copy
import csv
import sys
from dataclasses import dataclass, field
from pathlib import Path

import yaml

import nodesmith
from benchmarks.generated import SCENARIOS, generate

BUILT_IN_CATALOG = Path(nodesmith.__file__).parent / "data/common-sizes.csv"


@dataclass(frozen=True)
class Scenario:
    name: str
    file: Path
    # None for the built-in one.
    catalog: Path | None
    # Its row of `baselines.csv`.
    baselines: dict = field(default_factory=dict)

    def objects(self):
        return list(filter(None, yaml.load_all(self.file.read_text(), yaml.CSafeLoader)))

    def sizes(self):
        return {row["name"]: row for row in rows_of(self.catalog or BUILT_IN_CATALOG)}

    def baseline(self, column):
        return float(self.baselines[column]) if self.baselines.get(column) else None


def rows_of(path):
    lines = (line for line in path.read_text("utf-8-sig").splitlines() if not line.startswith("#"))
    return list(csv.DictReader(lines))


def in_folder(folder):
    """`scenarios/*.yaml`, with `catalog*.csv` and `baselines.csv` if they are there."""
    if not (files := list(folder.glob("scenarios/*.yaml"))):
        sys.exit(f"{folder}: it has no scenarios/*.yaml")
    catalog = min(folder.glob("catalog*.csv"), default=None)
    baselines = {row["scenario"]: row for f in folder.glob("baselines.csv") for row in rows_of(f)}
    place = {name: index for index, name in enumerate(baselines)}
    files.sort(key=lambda file: (place.get(file.stem, len(place)), file))
    return [Scenario(file.stem, file, catalog, baselines.get(file.stem, {})) for file in files]


def generated(scratch, seed):
    return [
        _written(scratch, f"{name}-{pods}", generate(name, seed), None)
        for name, (_, pods) in SCENARIOS.items()
    ]


def tenfold(scratch, scenario):
    """Each workload again in nine more namespaces, which keeps the copies' rules apart."""
    objects = scenario.objects()
    workloads = [each for each in objects if each["kind"] in ("Deployment", "StatefulSet")]
    for number in range(1, 10):
        for each in copy.deepcopy(workloads):
            metadata = each["metadata"]
            metadata["namespace"] = f"{metadata.get('namespace', 'default')}-copy{number}"
            objects.append(each)
    return _written(scratch, f"{scenario.name} x 10", objects, scenario.catalog)


def _written(scratch, name, objects, catalog):
    file = scratch / f"{name}.yaml"
    file.write_text(yaml.dump_all(objects, Dumper=yaml.CSafeDumper))
    return Scenario(name, file, catalog)
