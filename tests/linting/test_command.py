import json

import pytest
import yaml

from tests.support.command import answer, nodesmith
from tests.support.reference_data import ROOT

TEXT = """\
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: broken}
spec:
  weight: 500
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replica: 3
  template:
    spec:
      containers:
        - name: first
          resources: {requests: {cpu: 1, memory: 1Gi}}
        - name: second
      affinity:
        podAntiAfinity:
          {}
"""


def test_findings_have_their_file_and_line_and_a_faulty_object_hides_no_others(tmp_path):
    (path := tmp_path / "a.yaml").write_text(TEXT)
    found = answer("lint", "-f", tmp_path, expect=1)["findings"]
    assert {tuple(finding) for finding in found} == {
        ("severity", "code", "file", "line", "message")
    }
    assert [(f["file"], f["line"], f["code"]) for f in found] == [
        (str(path), 5, "invalid"),
        (str(path), 11, "unknown-field"),
        (str(path), 17, "no-requests"),
        (str(path), 19, "unknown-field"),
    ]
    lines = nodesmith("lint", "-f", path, expect=1).stdout.splitlines()
    assert lines[1].startswith(f"{path}:11: error: Deployment web: spec.replica is not a known")
    assert lines[-1] == "3 errors, 1 warning."


@pytest.mark.parametrize("as_list", [True, False])
def test_lines_are_found_in_json_too(as_list):
    bodies = list(yaml.safe_load_all(TEXT))
    values = [{"kind": "List", "items": bodies}] if as_list else bodies
    text = "\n".join(json.dumps(value, indent="\t") for value in values)
    found = answer("lint", "-f", "-", input=text, expect=1)["findings"]
    assert '"replica"' in text.splitlines()[found[1]["line"] - 1]


def test_warnings_alone_exit_with_0_and_text_that_is_not_yaml_with_2():
    assert answer("lint", "-f", ROOT / "examples/shop.yaml")["findings"] == []
    mended = TEXT.split("---")[1].replace("replica:", "replicas:").replace("Afin", "Affin")
    assert "1 warning" in nodesmith("lint", "-f", "-", input=mended).stdout
    assert ":2:" in nodesmith("lint", "-f", "-", input="a: 1\n  b: 2", expect=2).stderr
