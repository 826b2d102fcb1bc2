import re
import subprocess
from pathlib import Path

from tests.support.command import COMMAND
from tests.support.reference_data import ROOT

AS_A_USER = """
set -ex
source {folder}/env
soon() {{ for _ in $(seq 20); do "${{@:2}}" | grep "$1" && return; sleep 3; done; false; }}

# Observing at first, so that one plan sees all three pods however slowly they are created.
sed 's/mode: provision/mode: observe/' {tour}/nightly.yaml | nodesmith cluster apply -f -
kubectl apply -f {folder}/web.yaml
soon "^3 pods pending" nodesmith explain
nodesmith cluster apply -f {tour}/nightly.yaml
kubectl rollout status deployment/web --timeout 150s
nodesmith claims
python -c "import os, urllib.request as web; web.urlopen(web.Request(
    os.environ['SANDBOX_URL'] + '/api/wake/sandbox', b'',
    {{'x-functions-key': os.environ['SANDBOX_FUNCTION_KEY']}}))"

nodesmith cluster pause sandbox  # The window may be open.
nodesmith sandbox set --new-image --redeploy
soon Drifted nodesmith windows sandbox
nodesmith sandbox set --used-up D --sold-out 2
kubectl apply -f {tour}/paged.yaml
soon "quota left" nodesmith explain
nodesmith snapshot --to {folder}/now.json
nodesmith plan -f {folder}/now.json -f {tour}/wider.yaml | grep Standard_E
nodesmith sandbox set --clear
soon default-2 nodesmith claims
"""


def test_a_user_gets_a_node_and_tries_the_tours_mishaps():
    with subprocess.Popen([*COMMAND, "sandbox"], stdout=subprocess.PIPE, text=True) as sandbox:
        try:
            lines = (re.search(r"kubeconfig: (.+)", line) for line in sandbox.stdout)
            folder = Path(next(filter(None, lines))[1]).parent
            script = AS_A_USER.format(folder=folder, tour=ROOT / "examples/tour")
            user = subprocess.run(["bash", "-c", script], capture_output=True, text=True)
        finally:
            sandbox.terminate()
        told = sandbox.stdout.read()
    assert (user.returncode, sandbox.returncode) == (0, 0), f"{user.stderr[-2000:]}\n{told}"
    assert "Standard_D8als_v6" in user.stdout
    assert "Launching 1 x Standard_D8als_v6" in told
    assert not folder.exists()
