import json
import os
from collections.abc import Sequence
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from ._errors import Unavailable, refusal_of
from ._trace import current_trace

RETRY_DELAY = 0.5


class Api:
    """Calls the servers. After a failure that is no refusal, the next call goes to the next server."""

    def __init__(self, url: str | Sequence[str] | None, token: str | None) -> None:
        url = url or os.environ.get("DUEWHEEL_URL") or "http://127.0.0.1:7420"
        self._urls = [each.strip().rstrip("/") for each in (url.split(",") if isinstance(url, str) else url)]
        if not all(each.startswith(("http://", "https://")) for each in self._urls):
            raise ValueError("the url must look like http://10.0.0.5:7420")
        self._token = (token or os.environ.get("DUEWHEEL_TOKEN", "")).split(",")[0].strip()
        self._turn = 0

    def call(self, path: str, body: bytes | None, timeout: float) -> Any:
        """Makes one request, which is a POST if it has a body. Raises a Refusal or Unavailable."""
        turn = self._turn
        headers = {"Content-Type": "application/json", **current_trace.get()}
        request = Request(self._urls[turn % len(self._urls)] + path, body, headers)
        if self._token:
            request.add_unredirected_header("Authorization", f"Bearer {self._token}")
        try:
            with urlopen(request, timeout=timeout) as response:
                return json.load(response)
        except (OSError, HTTPException, ValueError) as error:
            problem = _problem_of(error)
            # A proxy's answer has no code, and another try may fare better.
            if "code" in problem and problem.get("status", 500) < 500:
                raise refusal_of(problem) from None
            self._turn = turn + 1
            raise Unavailable(f"no server answered: {problem.get('detail', error)}") from error


def _problem_of(error: Exception) -> dict[str, Any]:
    if not isinstance(error, HTTPError):
        return {}
    try:
        with error:
            return dict(json.load(error))
    except (OSError, HTTPException, ValueError, TypeError):
        return {}
