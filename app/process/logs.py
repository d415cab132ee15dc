"""One JSON object a line on standard error, from our code and from libraries, with secrets blanked."""

import logging
import os
import re
from contextvars import ContextVar
from urllib.parse import unquote

import structlog
from structlog.typing import EventDict, Processor

from app.settings import Settings

request_id: ContextVar[bytes | None] = ContextVar("request_id", default=None)

_ISSUED_KEY = r"pf_[A-Za-z0-9_-]{43}"
_URL_PASSWORD = re.compile(r"(?:://[^:/]*:(.+)@|[?&](?:ssl)?password=([^&]+))")
_LIBRARIES_SECRETS = ("AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "PGPASSWORD")
# Blanking a shorter one would garble ordinary words, and so give it away.
_SHORTEST_BLANKED = 6


def configure_logs(settings: Settings) -> None:
    enrich: list[Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso", key="time"),
        _add_request_id,
    ]
    structlog.configure(
        processors=[*enrich, structlog.stdlib.ProcessorFormatter.wrap_for_formatter],
        logger_factory=structlog.stdlib.LoggerFactory(),
        wrapper_class=structlog.make_filtering_bound_logger(settings.log_level),
        cache_logger_on_first_use=True,
    )
    render: list[Processor] = [
        structlog.stdlib.ProcessorFormatter.remove_processors_meta,
        structlog.processors.format_exc_info,
        _blanker(settings),
        structlog.processors.JSONRenderer(),
    ]
    handler = logging.StreamHandler()
    handler.setFormatter(structlog.stdlib.ProcessorFormatter(foreign_pre_chain=enrich, processors=render))
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("app").setLevel(settings.log_level.upper())
    logging.captureWarnings(True)


def _secret_pattern(settings: Settings) -> re.Pattern[str]:
    secrets = [settings.api_key.get_secret_value()] if settings.api_key else []
    secrets += [os.environ.get(variable, "") for variable in _LIBRARIES_SECRETS]
    if settings.database_url:
        for match in _URL_PASSWORD.finditer(settings.database_url.get_secret_value()):
            password = match[1] or match[2]
            secrets += [password, unquote(password)]
    literals = [re.escape(secret) for secret in secrets if len(secret) >= _SHORTEST_BLANKED]
    return re.compile("|".join([_ISSUED_KEY, *literals]))


def _blanker(settings: Settings) -> Processor:
    pattern = _secret_pattern(settings)

    def blank(_logger: object, _method: str, event: EventDict) -> EventDict:
        return {
            name: pattern.sub("***", value) if isinstance(value, str) else value
            for name, value in event.items()
        }

    return blank


def _add_request_id(_logger: object, _method: str, event: EventDict) -> EventDict:
    if current := request_id.get():
        event["request_id"] = current.decode()
    return event
