import json

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

import nodesmith
from nodesmith.manifests.parsing import parse
from nodesmith.sandbox.fixtures import deployment
from tests.support.objects import node_class, node_pool, pod, require
from tests.support.planning import plan_of, warned

OBJECTS = [node_class(), node_pool(), deployment("web", 3)]
TEXT = yaml.safe_dump_all(OBJECTS)


def plan_bytes(tmp_path, data):
    (tmp_path / "in.yaml").write_bytes(data if isinstance(data, bytes) else data.encode())
    return nodesmith.plan(tmp_path / "in.yaml")


@pytest.mark.parametrize(
    "data",
    [
        TEXT.replace("\n", "\r\n"),
        TEXT.encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        TEXT.replace("replicas: 3", "replicas: 3.0"),
        f"Pulled: a\nDigest: b\n---\n# Source: chart\n---\n{TEXT}\n---\nkind: ConfigMap\n---\n",
        TEXT.replace("replicas: 3", "replicas: 3\n  strategy: null"),
        yaml.safe_dump({"apiVersion": "v1", "kind": "List", "items": OBJECTS}),
        json.dumps({"apiVersion": "v1", "kind": "List", "items": OBJECTS}, indent="\t"),
        "\n".join(json.dumps(body, indent=2) for body in OBJECTS),
    ],
    ids=["crlf", "bom", "utf-16", "3.0", "helm", "null", "list", "json", "json-stream"],
)
def test_the_same_objects_in_another_form_give_the_same_plan(tmp_path, data):
    assert plan_bytes(tmp_path, data) == plan_bytes(tmp_path, TEXT)


def test_anchors_and_merges_mean_what_they_would_written_out(tmp_path):
    text = """
    kind: List
    items:
    - &first
      kind: Pod
      metadata: {name: a, annotations: {opens: 12:30, since: 2026-01-01, 8080: http}}
      spec: &spec
        nodeSelector: {team: unknown}
        containers: [{resources: {requests: &requests {cpu: 1, memory: 1Gi}}}]
    - <<: *first
      metadata: {name: b}
      spec:
        <<: [{containers: [{resources: {requests: {cpu: 3, <<: *requests}}}]}, *spec]
        nodeSelector: null
    """
    plan = plan_bytes(tmp_path, text)
    (node,) = plan["nodes"]
    assert (node["requested"]["milliCpu"], node["requested"]["memoryBytes"]) == (3000, 2**30)
    assert [entry["pod"] for entry in plan["unschedulable"]] == ["default/a"]


scalars = st.sampled_from([0, 7, -1.5, True, "", "a", "1", "on", "1e3", "~", "a: b", "é\n"])
values = st.recursive(
    scalars, lambda x: st.lists(x) | st.dictionaries(st.text("ab1", min_size=1), x)
)


@given(st.lists(values, min_size=1), st.booleans())
def test_yaml_is_read_as_pyyaml_reads_it(documents, flow):
    text = yaml.safe_dump_all(documents, default_flow_style=flow, explicit_start=True)
    assert parse("in.yaml", text) == list(yaml.safe_load_all(text)) == documents


@pytest.mark.parametrize(
    ("spelling", "memory"),
    [
        ("9e9", 9 * 10**9),
        ("1.5Gi", 3 * 2**29),
        ("9G", 9 * 10**9),
        ("1500m", 2),
        (".5Ki", 512),
        (1e3, 1000),
    ],
)
def test_any_spelling_of_a_quantity_is_read(tmp_path, spelling, memory):
    text = yaml.safe_dump(pod("p")).replace("1Gi", str(spelling))
    assert plan_bytes(tmp_path, text)["nodes"][0]["requested"]["memoryBytes"] == memory


def test_a_folder_is_read_with_its_subfolders_but_not_hidden_ones(tmp_path):
    for name, body in {
        "a/b.yml": pod("seen"),
        ".git/c.yaml": pod("no"),
        "d.txt": pod("no"),
    }.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(yaml.safe_dump(body))
    assert nodesmith.plan(tmp_path)["nodes"][0]["pods"] == ["default/seen"]


@pytest.mark.parametrize(
    ("old", "new", "says"),
    [
        ("replicas: 3", "replicas: many", r"Deployment web: spec.replicas: Expected `int`"),
        ("replicas: 3", "replicas: 2000000", r"spec.replicas: Expected `int` <= 1000000"),
        ("consolidationPolicy: WhenEmpty", "consolidationPolicy: Soon", r"'Soon'"),
        ("operator: In", "operator: Among", r"NodePool default: .*requirements\[0\].operator"),
        ("- nodes: 100%", "- nodes: 150%", r"budgets\[0\].nodes"),
    ],
)
def test_a_faulty_value_is_named_with_its_line(tmp_path, old, new, says):
    line = TEXT[: TEXT.index(old)].count("\n") + 1
    with pytest.raises(nodesmith.InputError, match=rf"in.yaml:{line}: .*{says}"):
        plan_bytes(tmp_path, TEXT.replace(old, new, 1))


@pytest.mark.parametrize(
    ("data", "says"),
    [
        (TEXT.replace("memory: 1Gi", "memory: 1GB"), r":\d+: Deployment web: .*'1GB' is not a"),
        ("kind: Pod\nspec:\n  a: 1\n b: 2\n", r":4:2: not valid YAML.*indentation"),
        ("kind: Pod\nmetadata: {{ include 'x' . }}\n", "render the chart first"),
        ("spec:\n  affinity: {}\n", ":1: not a Kubernetes object"),
        ("kind: Pod\nmetadata: {name: a}\n", "Pod a: .*missing required field `spec`"),
        (b"kind: Pod\n# caf\xe9\n", ":2: not UTF-8"),
        ("a: \x00", "not valid YAML"),
        ("[" * 100_000, "nesting depth|nested deeper"),
        ("[" * 200 + "]" * 200, "nested deeper"),
        ("&a [*a]", "aliases"),
        ("```yaml\nkind: Pod\n```", "Markdown fence"),
        ("a: 1\nkind:\xa0Pod\nb: 2", "no-break space"),
        ("a:\n\tb: 1", "no tabs"),
        ("a0: &a0 []\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}]\n" for i in range(200)), "deeper"),
        (
            "a0: &a0 [x, x]\n"
            + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(60)),
            "aliases",
        ),
        (yaml.safe_dump(node_pool("p", require("karpenter.k8s.aws/instance-size", "l"))), "AWS"),
        (yaml.safe_dump(node_pool(template={"nodeClassRef": {"kind": "EC2NodeClass"}})), "AKSNode"),
        (yaml.safe_dump_all(deployment(f"d{i}", 600_000) for i in range(2)), "limit is 1,000,000"),
    ],
    ids=range(18),
)
def test_bad_input_is_refused_with_its_cause(tmp_path, data, says):
    with pytest.raises(nodesmith.InputError, match=says):
        plan_bytes(tmp_path, data)


def test_a_file_past_the_size_limit_is_refused_unread(tmp_path):
    with (tmp_path / "huge.yaml").open("wb") as file:
        file.truncate(2**32 + 1)
    with pytest.raises(nodesmith.InputError, match="larger than 4 GiB"):
        nodesmith.plan(tmp_path / "huge.yaml")


def test_an_input_without_objects_is_not_passed_over_in_silence(tmp_path):
    assert warned(plan_bytes(tmp_path, "---\n# nothing\n"), "in.yaml: it has no objects")
    assert [f["code"] for f in nodesmith.lint(tmp_path)["findings"]] == ["empty-input"]


def test_misspelt_fields_get_a_warning_with_the_likely_name():
    typo = pod("p", nodeselector={"a": "b"})
    typo["spec"]["containers"][0]["resources"] = {"request": {"cpu": "1"}}
    plan = plan_of(node_pool(limit={"cpu": 1}), node_class(maxPod=30), typo)
    assert warned(plan, "NodePool default", "spec.limit ", "did you mean limits?")
    assert warned(plan, "AKSNodeClass default", "did you mean maxPods?")
    assert warned(plan, "Pod p", "did you mean nodeSelector?")
    assert warned(plan, "containers[0].resources.request ", "did you mean requests?")


def test_another_projects_kind_of_the_same_name_is_left_alone():
    foreign = {"apiVersion": "batch.volcano.sh/v1alpha1", "kind": "Job", "spec": {"tasks": []}}
    assert plan_of(foreign)["nodes"] == []
