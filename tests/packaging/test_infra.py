"""The Bicep templates: they compile cleanly, and agree with the code."""

import json
import os
import re
import subprocess

import pytest
import yaml

from infra import package
from nodesmith.adapters.shipped import shipped_roles
from nodesmith.api.http.access import OPERATOR, READER
from nodesmith.control.books.health import Signal
from nodesmith.control.connecting.roles import arm_guid
from nodesmith.control.settings import Settings, read_settings
from nodesmith.errors import InputError
from tests.support.installed import bicep_folder
from tests.support.reference_data import ROOT

pytestmark = pytest.mark.xdist_group("infra")
GUID = "11111111-1111-1111-1111-111111111111"


def bicep(*arguments):
    folder = bicep_folder()
    environment = os.environ | {
        "CONDA_PREFIX": str(folder),
        "DOTNET_ROOT": str(folder / "lib/dotnet"),
        "DOTNET_ROLL_FORWARD": "Major",
        "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1",
    }
    command = [folder / "bin/bicep", *arguments, "--no-restore", "--stdout"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    # A misspelt property is only a warning.
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)


@pytest.fixture(scope="module")
def template():
    return bicep("build", ROOT / "infra/main.bicep")


def resources(template, kind):
    own = template["resources"]
    for each in own.values() if isinstance(own, dict) else own:
        if each["type"] == "Microsoft.Resources/deployments":
            yield from resources(each["properties"]["template"], kind)
        elif each["type"] == kind and not each.get("existing"):
            yield each


def only(template, kind):
    (found,) = resources(template, kind)
    return found


def test_every_template_is_a_part_of_the_deployment():
    texts = {path.name: path.read_text() for path in (ROOT / "infra").glob("*.bicep")}
    used = {name for text in texts.values() for name in re.findall(r"module \w+ '(.+?)'", text)}
    assert texts.keys() - used == {"main.bicep"}


def test_the_apps_settings_are_ones_that_the_code_takes_and_enough_for_it(template):
    text = only(template, "Microsoft.Web/sites/config")["properties"]
    names = re.findall(r"'((?:NODESMITH|AzureWebJobs)\w+)'", text)
    values = {
        name: "https://x.invalid/" if name.lower().endswith(("url", "uri")) else GUID
        for name in names
    }
    settings = vars(read_settings(values))
    needed = ("storage_url", "client_id", "tenant_id", "api_audience", "events_url", "principal_id")
    assert all(settings[name] != getattr(Settings, name) for name in needed)
    with pytest.raises(InputError):
        read_settings({f"{name}S": value for name, value in values.items()})
    queues = json.loads((ROOT / "host.json").read_text())["extensions"]["queues"]
    threads = queues["batchSize"] + queues["newBatchThreshold"]
    assert f"'PYTHON_THREADPOOL_THREAD_COUNT', '{threads}'" in text
    outputs = [name for name in template["outputs"] if name.startswith("NODESMITH_")]
    read_settings({name: "https://x.invalid" if "URL" in name else GUID for name in outputs})
    assert re.findall(r"NODESMITH_\w+", template["outputs"]["exports"]["value"]) == outputs


def test_the_container_the_queue_and_the_logs_are_those_that_the_functions_use(template, sim):
    containers = resources(template, "Microsoft.Storage/storageAccounts/blobServices/containers")
    made = [each["name"].split("'")[-2] for each in containers]
    assert Settings.container in made
    triggers = {f.get_function_name(): trigger for f, trigger in sim.host._functions}
    queue = triggers["queued_event"]["queueName"]
    assert queue in only(template, "Microsoft.Storage/storageAccounts/queueServices/queues")["name"]
    deliveries = list(resources(template, "Microsoft.EventGrid/systemTopics/eventSubscriptions"))
    assert len(deliveries) == 2
    for own in (each["properties"] for each in deliveries):
        assert (
            own["deliveryWithResourceIdentity"]["destination"]["properties"]["queueName"] == queue
        )
        dead = own["deadLetterWithResourceIdentity"]["deadLetterDestination"]["properties"]
        assert dead["blobContainerName"] in made
    levels = json.loads((ROOT / "host.json").read_text())["logging"]["logLevel"]
    logged = {key.split(".")[1] for key in levels if key.endswith(".User")}
    assert {"tick", "maintain", "migration_step"} <= logged <= triggers.keys()


def test_the_alerts_look_for_each_line_that_the_app_writes(template):
    markers = {
        a["marker"]
        for a in template["resources"]["alerts"]["properties"]["template"]["variables"]["alerts"]
    }
    markers = {re.sub(r"^\[\[", "[", each) for each in markers}  # As ARM unescapes them.
    assert all(any(signal.startswith(marker) for signal in Signal) for marker in markers)
    assert {signal for signal in Signal if signal is not Signal.ALIVE} < markers


def test_nothing_takes_a_key(template):
    assert (
        only(template, "Microsoft.Storage/storageAccounts")["properties"]["allowSharedKeyAccess"]
        is False
    )
    assert only(template, "Microsoft.EventGrid/topics")["properties"]["disableLocalAuth"] is True
    assert only(template, "Microsoft.Insights/components")["properties"]["DisableLocalAuth"] is True
    assert "listKeys" not in json.dumps(template)


def test_the_templates_roles_are_the_ones_that_connect_would_make(tmp_path):
    """Bicep evaluates a parameter file, so its own expressions are given one."""
    text = (
        (ROOT / "infra/roles.bicep")
        .read_text()
        .replace("subscription().subscriptionId", f"'{GUID}'")
    )
    name, title, actions = (
        re.search(rf"{key}: (.+?)(?: }}\])?\n", text)[1] for key in ("name", "roleName", "actions")
    )
    (tmp_path / "roles.yaml").write_text((ROOT / "shared/nodesmith/data/roles.yaml").read_text())
    variables = "\n".join(re.findall("^var .*", text, re.M)).replace(
        "../shared/nodesmith/data/", ""
    )
    (tmp_path / "a.bicep").write_text("param roles array\noutput roles array = roles\n")
    (tmp_path / "a.bicepparam").write_text(
        f"using 'a.bicep'\n{variables}\n"
        f"param roles = map(inAzure, role => [{name}, {title}, {actions}])\n"
    )
    built = json.loads(bicep("build-params", tmp_path / "a.bicepparam")["parametersJson"])
    roles = shipped_roles()
    assert built["parameters"]["roles"]["value"] == [
        [
            arm_guid(GUID, "nodesmith", role),
            roles.definition(GUID, role)["roleName"],
            roles.actions(role),
        ]
        for role in sorted(roles.roles)
        if roles.actions(role)
    ]


def test_no_role_has_a_wildcard_or_reaches_secrets_and_observe_only_reads():
    roles = shipped_roles()
    accesses = [each for role in roles.roles for each in roles.accesses(role)]
    assert not {"*", "secrets", "exec", "escalate", "bind"} & {
        v for each in accesses for v in each.values()
    }
    assert not any("*" in action for role in roles.roles for action in roles.actions(role))
    assert {each["verb"] for each in roles.accesses("observe")} == {"get", "list"}
    others = [action for action in roles.actions("observe") if not action.endswith("/read")]
    assert [action.split("/")[-2] for action in others] == ["listClusterUserCredential"]


def test_azd_and_the_app_registration_agree_with_the_template_and_the_code(template):
    project = yaml.safe_load((ROOT / "azure.yaml").read_text())
    (service,) = project["services"]
    assert f"'azd-service-name', '{service}'" in only(template, "Microsoft.Web/sites")["tags"]
    given = json.loads((ROOT / "infra/main.parameters.json").read_text())["parameters"]
    assert given.keys() <= template["parameters"].keys()
    assert template["parameters"]["pythonVersion"]["defaultValue"] == package.PYTHON
    app_roles = {
        each["value"]: each["id"]
        for each in json.loads((ROOT / "infra/app-roles.json").read_text())
    }
    assert app_roles.keys() == {READER, OPERATOR}
    assert f"operator_role={app_roles[OPERATOR]}" in (ROOT / "infra/register-api.sh").read_text()
