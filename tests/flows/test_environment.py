"""Every other test turns Prefect's telemetry off itself, so the default is checked here."""

import os
import subprocess
import sys

PROGRAM = """
from flows.environment import prepare_prefect
prepare_prefect()
from prefect.settings import get_current_settings
settings = get_current_settings()
print(settings.server.analytics_enabled, settings.cloud.enable_orchestration_telemetry)
"""


def test_telemetry_is_off_by_default():
    # DO_NOT_TRACK stays, so that nothing is sent even if this fails.
    own = {name: value for name, value in os.environ.items() if not name.startswith("PREFECT_")}
    said = subprocess.check_output([sys.executable, "-c", PROGRAM], env=own, text=True)
    assert said.split() == ["False", "False"]
