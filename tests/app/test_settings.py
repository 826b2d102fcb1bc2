from datetime import UTC, datetime
from itertools import pairwise

import pytest

from nodesmith.control.settings import Settings, read_settings
from nodesmith.errors import InputError
from nodesmith.sandbox.simulated.world import SimulatedWorld


def test_every_faulty_setting_is_named_at_once_and_no_value_is_repeated():
    with pytest.raises(InputError) as caught:
        read_settings(
            {
                "NODESMITH_TICK_SECONDS": "7",
                "NODESMITH_LEASE_SECOND": "30",
                "NODESMITH_STORAGE_URL": "http://example.invalid/?sig=secret",
                "PATH": "/bin",
            }
        )
    message = str(caught.value)
    assert len(message.splitlines()) == 3
    assert "did you mean NODESMITH_LEASE_SECONDS?" in message
    assert "secret" not in message


def test_the_apps_own_storage_is_used_unless_another_is_named():
    own = {"AzureWebJobsStorage__accountName": "app"}
    assert read_settings(own).storage_url == "https://app.blob.core.windows.net"
    other = read_settings(own | {"NODESMITH_STORAGE_CONNECTION_STRING": "AccountKey=secret"})
    assert (other.storage_url, "secret" in repr(other)) == ("", False)


@pytest.mark.parametrize("seconds", [None, 1, 20, 60, 300])
def test_the_registered_timer_fires_evenly(seconds):
    settings = read_settings({"NODESMITH_TICK_SECONDS": str(seconds)}) if seconds else Settings()
    host = SimulatedWorld(settings=settings).host
    times = [datetime(2026, 1, 1, 23, 59, tzinfo=UTC)]
    for _ in range(100):
        times.append(host.next_timer(times[-1]))
    assert {(b - a).total_seconds() for a, b in pairwise(times[1:])} == {seconds or 15}
