"""Who is calling. Keys are held in memory, so that a request costs no database call."""

import ipaddress
import math
import threading
import time
from collections.abc import Mapping, Sequence
from functools import lru_cache
from urllib.parse import urlsplit

import sqlalchemy as sa

from app.access.cookie import remembered_key
from app.access.keys import TOPIC, digest_of
from app.access.scopes import Principal
from app.access.tables import Key
from app.errors import Problem
from app.process.runtime import Runtime

LOCAL_USER = Principal("local", "admin")
_CONFIGURED_KEY = Principal("configured", "admin")
_CHALLENGE = {"WWW-Authenticate": "Bearer"}


class RateLimit:
    def __init__(self, per_second: float) -> None:
        self.per_second = per_second
        self._burst = max(per_second, 1)
        self._buckets: dict[str, tuple[float, float]] = {}

    def spend(self, key_id: str) -> None:
        moment = time.monotonic()
        tokens, counted_at = self._buckets.get(key_id, (self._burst, moment))
        tokens = min(self._burst, tokens + (moment - counted_at) * self.per_second)
        if tokens < 1:
            detail = (
                f"This key is past its rate of {self.per_second:g} requests a second. "
                "Slow down, or raise PLAINFIT_MAX_REQUESTS_PER_SECOND."
            )
            wait = math.ceil((1 - tokens) / self.per_second)
            raise Problem(429, "rate_limited", detail, headers={"Retry-After": str(wait)})
        self._buckets[key_id] = (tokens - 1, moment)


class Guard:
    def __init__(self, runtime: Runtime) -> None:
        self._settings, self._database = runtime.settings, runtime.database
        self._origins = {origin.encode() for origin in self._settings.cors_origins}
        rate = self._settings.max_requests_per_second
        self._rate = RateLimit(rate) if rate else None
        # By digest. None while the service has never had a key.
        self._principals: dict[str, Principal] | None = {}
        self._loading = threading.Lock()
        self._database.changes.subscribe(TOPIC, self._load)
        self._load()

    def authenticate(self, headers: Mapping[bytes, bytes]) -> Principal:
        principals = self._principals
        if principals is None:
            principal = self._local_user(headers)
        else:
            scheme, _, secret = headers.get(b"authorization", b"").partition(b" ")
            found = principals.get(digest_of(secret.strip()))
            if found is None or scheme.lower() != b"bearer":
                found = _signed_in(headers, principals, sent=scheme.lower() == b"bearer")
            if found.expires_at <= time.time():
                detail = "This key has expired. Ask an admin for a new one."
                raise Problem(401, "key_expired", detail, headers=_CHALLENGE)
            principal = found
        if self._rate:
            self._rate.spend(principal.key_id)
        return principal

    def _local_user(self, headers: Mapping[bytes, bytes]) -> Principal:
        """A page in the user's browser can reach loopback too, but cannot forge these two headers."""
        host, origin = headers.get(b"host", b""), headers.get(b"origin")
        if not _names_loopback(host):
            detail = "Without a key this service answers only as localhost. Set PLAINFIT_API_KEY."
            raise Problem(403, "foreign_host", detail)
        if origin is not None and origin.partition(b"://")[2] != host and origin not in self._origins:
            detail = "Without a key, other sites are refused. List this one in PLAINFIT_CORS_ORIGINS."
            raise Problem(403, "foreign_origin", detail)
        return LOCAL_USER

    def _load(self) -> None:
        with self._loading, self._database.read() as session:
            self._principals = self._by_digest(session.scalars(sa.select(Key)).all())

    def _by_digest(self, keys: Sequence[Key]) -> dict[str, Principal] | None:
        principals = {key.digest: _principal_of(key) for key in keys if key.revoked_at is None}
        if configured := self._settings.api_key:
            principals[digest_of(configured.get_secret_value().encode())] = _CONFIGURED_KEY
        return principals if keys or configured else None


def _principal_of(key: Key) -> Principal:
    models = None if key.models is None else frozenset(key.models)
    return Principal(key.id, key.scope, models, key.expires_at.timestamp() if key.expires_at else math.inf)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


@lru_cache(maxsize=16)
def _names_loopback(host_header: bytes) -> bool:
    try:
        return is_loopback(urlsplit(f"//{host_header.decode()}").hostname or "")
    except ValueError:
        return False


def _signed_in(headers: Mapping[bytes, bytes], principals: Mapping[str, Principal], sent: bool) -> Principal:
    """A bearer key that was `sent` and is wrong is refused, whatever the cookie holds."""
    key = None if sent else remembered_key(headers)
    if key is None or (principal := principals.get(digest_of(key))) is None:
        raise _unauthenticated(sent or key is not None)
    return principal


def _unauthenticated(sent: bool) -> Problem:
    code, detail = (
        ("invalid_key", "This key is unknown or revoked. Ask an admin for a new one.")
        if sent
        else ("key_required", 'This service needs a key. Send it as "Authorization: Bearer KEY".')
    )
    return Problem(401, code, detail, headers=_CHALLENGE)
