import re
import subprocess
from pathlib import Path

from tests.support.command import COMMAND

AS_A_USER = """
set -e
source {folder}/env
kubectl apply -f {folder}/web.yaml
kubectl rollout status deployment/web --timeout 150s
nodesmith claims
python -c "import os, urllib.request as web; web.urlopen(web.Request(
    os.environ['SANDBOX_URL'] + '/api/wake/sandbox', b'',
    {{'x-functions-key': os.environ['SANDBOX_FUNCTION_KEY']}}))"
"""


def test_a_user_applies_a_deployment_and_a_node_arrives():
    with subprocess.Popen([*COMMAND, "sandbox"], stdout=subprocess.PIPE, text=True) as sandbox:
        try:
            lines = (re.search(r"kubeconfig: (.+)", line) for line in sandbox.stdout)
            folder = Path(next(filter(None, lines))[1]).parent
            script = AS_A_USER.format(folder=folder)
            user = subprocess.run(["bash", "-c", script], capture_output=True, text=True)
        finally:
            sandbox.terminate()
        told = sandbox.stdout.read()
    assert (user.returncode, sandbox.returncode) == (0, 0), user.stderr
    assert "Standard_D8als_v6" in user.stdout
    assert "Launching 1 x Standard_D8als_v6" in told
    assert not folder.exists()
