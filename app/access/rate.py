"""A token bucket for each key, holding one second's worth of requests."""

import math
import time

from app.errors import Problem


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
