"""The services that the settings ask for. A wrong one is an error, as checks without it would blame the work."""

import re

from goal_auditor.core.errors import UsageError
from goal_auditor.core.services import BUILT_IN_SERVICES, Service
from goal_auditor.settings.schema import Settings
from goal_auditor.settings.validation import nearest, shown
from goal_auditor.settings.variables import check_name, check_value

_NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,62}")


def read_services(settings: Settings) -> tuple[Service, ...]:
    services = []
    for name, given in settings.services.items():
        service = Service(name, given.command, given.image, given.ready, given.env)
        if not (service.is_built_in or service.command or service.image):
            raise UsageError(
                f"There is no service {shown(name)}; the nearest is {nearest(name, BUILT_IN_SERVICES)}. "
                f"Built in are {' and '.join(BUILT_IN_SERVICES)}. "
                "Any other needs a `command` or an `image` under `services` in the settings."
            )
        if not _NAME.fullmatch(name):
            raise UsageError(f"{shown(name)} cannot name a service. Use only letters, digits, - and _.")
        if not (service.is_built_in or service.ready):
            raise UsageError(
                f"The service {name} has no `ready`. Give a command that succeeds once it answers."
            )
        for variable, value in service.env.items():
            check_value(check_name(variable, f"the `env` of the service {name}"), value)
        services.append(service)
    return tuple(services)
