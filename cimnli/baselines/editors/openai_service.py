"""A client for OpenAI, or for any server that speaks its protocol, with its errors in the terms of `hosted`."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from cimnli.baselines.editors.hosted import (
    Service,
    ServiceError,
    checked_address,
    checked_timeout,
    key_from,
    retry_after,
)
from cimnli.errors import CimnliError

_BLOCKS = ("moderation_blocked", "content_policy_violation", "content_filter", "contentFilter")
_FATAL = re.compile(r"quota|billing|credit|budget|api_key|model")  # in an error's code, type or parameter


class OpenAIService(Service):
    def __init__(self, base_url: str | None, timeout: float, retries: int, options: Iterable[str] = ()) -> None:
        try:
            import openai
        except ImportError:
            raise CimnliError('This model needs OpenAI\'s SDK. Install it with: pip install ".[openai]"') from None
        key = key_from(["OPENAI_API_KEY"], options)
        address = base_url or os.environ.get("OPENAI_BASE_URL")
        if not (key or address):
            raise CimnliError("OPENAI_API_KEY is not set. Set it, or give --option base_url=URL for your own server.")
        super().__init__("The server" if address else "OpenAI", key or "", retries)
        self.client = openai.OpenAI(
            api_key=key or "none",
            base_url=checked_address(address) if address else None,
            timeout=checked_timeout(timeout),
            max_retries=0,
        )

    @contextmanager
    def as_service_errors(self) -> Iterator[None]:
        """A content block is raised as `Blocked`."""
        import openai

        try:
            yield
        except openai.APIStatusError as error:
            words = str(error.body.get("message", error.body) if isinstance(error.body, dict) else error.message)
            if error.code in _BLOCKS:
                raise self.blocked(words) from None
            fatal = error.status_code < 500 and bool(_FATAL.search(f"{error.code} {error.type} {error.param}"))
            raise ServiceError(words, error.status_code, fatal, retry_after(error.response.headers)) from None
        except (openai.APIError, ValueError) as error:  # a stall, a dropped connection, or half a reply
            raise ServiceError(str(error.__cause__ or error)) from None

    @staticmethod
    def require_reply(reply: Any, kind: str) -> Any:
        if type(reply).__name__ != kind:
            raise ServiceError(f"that is no {kind}. Check base_url", 200, fatal=True)
        return reply
