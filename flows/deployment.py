"""`nnlm serve`: the flow as a deployment with a schedule, run by this process."""

import re
import sys
import zoneinfo
from contextlib import ExitStack
from typing import TYPE_CHECKING

from flows.backlog import send_backlog
from flows.environment import FLOW_NAME, LOOPBACK, prepare_prefect
from flows.servers import find_server, ui_server, use_server
from jobs.console import ConsoleWatcher
from jobs.pipeline import job_for
from nnlm.errors import NnlmError
from nnlm.settings import Settings
from nnlm.store.location import Location
from nnlm.store.names import fingerprint

if TYPE_CHECKING:
    from prefect.schedules import Schedule


def serve(
    settings: Settings, *, cron: str | None, timezone: str | None, name: str | None, port: int
) -> None:
    """Until stopped. Where Prefect has no server, this starts one on `port`."""
    prepare_prefect()
    schedule = _schedule(cron, timezone)
    job_for(settings, ConsoleWatcher())  # Mistakes show now, not at night.
    with ExitStack() as stack:
        api_url = find_server() or stack.enter_context(ui_server(LOOPBACK, port)).api_url
        use_server(api_url)
        send_backlog(api_url)
        from prefect.types.entrypoint import EntrypointType

        from flows.flow import build

        name = _deployment_name(name, settings.output_location())
        when = f"at '{cron}', {schedule.timezone} time" if schedule else "when asked to"
        print(f"Serving {FLOW_NAME}/{name}, which runs {when}.", file=sys.stderr)
        print(f"Watch it at {api_url.removesuffix('/api')}. Ctrl-C stops it.", file=sys.stderr)
        build.serve(
            name=name,
            schedules=[schedule] if schedule else [],
            parameters={"settings": settings.chosen()},
            global_limit=1,
            entrypoint_type=EntrypointType.MODULE_PATH,
            print_starting_message=False,
        )


def _schedule(cron: str | None, timezone: str | None) -> "Schedule | None":
    from prefect.schedules import Cron
    from tzlocal import get_localzone_name

    if cron is None:
        if timezone:
            raise NnlmError("--timezone is that of the schedule, so it needs --cron.")
        return None
    timezone = timezone or get_localzone_name() or "UTC"
    if timezone not in zoneinfo.available_timezones():
        raise NnlmError(f"There is no time zone {timezone!r}. Name one such as Asia/Shanghai.")
    try:
        return Cron(cron, timezone=timezone)
    except ValueError:
        raise NnlmError(
            f"{cron!r} is not a cron schedule. It takes minute, hour, day, month and weekday, in "
            'quotes: "0 1 * * *" is every night at one.'
        ) from None


def _deployment_name(given: str | None, output: Location) -> str:
    """By default one for each output, so that serving a second does not replace the first."""
    name = given or f"{output.name}-{fingerprint(str(output))[:6]}"
    return re.sub(r"[^\w.-]+", "-", name)
