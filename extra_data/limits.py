"""GitHub's rate limits: what is left, whether an answer is a refusal, and how long to wait."""

import time
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any

from requests import Response

SECONDARY_WAIT = 60
RATE_LIMIT_ERRORS = ("RATE_LIMITED", "RATE_LIMIT")


class Clock:
    """The time in Unix seconds. Tests supply one that does not really sleep."""

    def now(self) -> float:
        return time.time()

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)


@dataclass(frozen=True)
class Quota:
    """What is left of one API's hourly allowance."""

    remaining: int
    limit: int


def quota_of(response: Response) -> Quota | None:
    """Return the quota in the headers; a server with limits switched off sends none."""
    remaining, limit = (_number(response, f"x-ratelimit-{name}") for name in ("remaining", "limit"))
    return None if remaining is None or limit is None else Quota(remaining, limit)


def is_throttled(response: Response, body: Any) -> bool:
    """Whether a rate limit refused the request. GraphQL says so under status 200."""
    if response.status_code == 403:
        return (
            "retry-after" in response.headers
            or _is_spent(response)
            or "rate limit" in message_of(body)
        )
    if _is_spent(response) and _has_only_errors(body):
        return True
    return response.status_code == 429 or _is_graphql_limit(body) or _is_secondary(body)


def is_timed_out(body: Any) -> bool:
    """Whether GraphQL gave up on the whole query, which it may say under status 200."""
    said = "something went wrong while executing your query"
    return _has_only_errors(body) and any(said in message_of(each) for each in errors_of(body))


def throttle_wait(response: Response, body: Any, refusals: int, now: float) -> float:
    """Seconds to wait after a refusal that follows `refusals` others, in GitHub's own order."""
    if (seconds := retry_after(response)) is not None:
        return max(seconds, 1)
    if _is_spent(response) or (_is_graphql_limit(body) and not _is_secondary(body)):
        seconds_to_reset = _until_reset(response, now)
        # A reset that has passed, and did not help the last time, is no guide.
        if seconds_to_reset is not None and (seconds_to_reset > 0 or not refusals):
            return max(seconds_to_reset, 1)
    return SECONDARY_WAIT * 2**refusals


def spent_wait(response: Response, now: float) -> float:
    """Seconds until the next request may go, if this one used the last of the quota; else 0."""
    return (_until_reset(response, now) or 0) if _is_spent(response) else 0


def retry_after(response: Response) -> int | None:
    """The seconds that the server asks for, if it does."""
    return _number(response, "retry-after")


def message_of(body: Any) -> str:
    """The `message` of an error, in lower case."""
    return str(body.get("message", "")).lower() if isinstance(body, dict) else ""


def errors_of(body: Any) -> list[dict[str, Any]]:
    """The `errors` of a GraphQL answer."""
    errors = body.get("errors") if isinstance(body, dict) else None
    return [each for each in errors if isinstance(each, dict)] if isinstance(errors, list) else []


def _has_only_errors(body: Any) -> bool:
    return bool(errors_of(body)) and not body.get("data")


def _is_graphql_limit(body: Any) -> bool:
    return any(error.get("type") in RATE_LIMIT_ERRORS for error in errors_of(body))


def _is_secondary(body: Any) -> bool:
    return any("secondary rate" in message_of(part) for part in (body, *errors_of(body)))


def _is_spent(response: Response) -> bool:
    return _number(response, "x-ratelimit-remaining") == 0


def _until_reset(response: Response, now: float) -> float | None:
    if (reset := _number(response, "x-ratelimit-reset")) is None:
        return None
    try:
        # The reset is by the server's clock, and ours may be wrong.
        server_now = parsedate_to_datetime(response.headers["date"]).timestamp()
    except (KeyError, ValueError):
        server_now = now
    return reset + 1 - server_now


def _number(response: Response, header: str) -> int | None:
    value = response.headers.get(header, "").strip()
    return int(value) if value.isdecimal() else None
