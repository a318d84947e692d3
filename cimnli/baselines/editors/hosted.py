"""What every hosted model shares: one policy for retries and rate limits, and a key that stays secret."""

import os
import random
import re
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from functools import lru_cache, partial
from typing import Any, TypeVar
from urllib.parse import urlsplit

from PIL.Image import Image, frombytes

from cimnli.datasets.scenes import Size
from cimnli.datasets.storage.images import png
from cimnli.datasets.storage.padding import padded
from cimnli.errors import CimnliError
from cimnli.models import Blocked, FatalError, Refusal, Reply

T = TypeVar("T")

_FIRST_WAIT, _LONGEST_WAIT = 0.5, 60  # seconds, doubling from one try to the next
_RATE_LIMITED_TRIES = 12
_LONGEST_RETRY_AFTER = 900  # a service that asks for more has a quota that this run can't wait out
_FATAL_STATUSES = (401, 402, 403, 404)
_TRANSIENT_STATUSES = (408, 409, 429)
_ENCODING = threading.Lock()


@dataclass
class ServiceError(Exception):
    """A failed call, in terms that no one service has to itself."""

    words: str
    status: int | None = None  # None if no reply came
    fatal: bool = False  # for what the status alone doesn't tell, such as spent credit
    retry_after: float | None = None  # seconds


class Service:
    """The SDK's own retries are off, so that each failure is retried once over."""

    def __init__(self, service: str, key: str, retries: int) -> None:
        if not (isinstance(retries, int) and retries >= 0):
            raise CimnliError(f"The option retries can't be {retries!r}. Give a whole number, 0 or more.")
        self._service = service
        self._key = key
        self._retries = retries
        self._cancelled = threading.Event()
        self._not_before = 0.0  # a rate limit is the account's, so all threads wait for it

    def cancel(self) -> None:
        self._cancelled.set()

    def refusal(self, words: str) -> Refusal:
        return Refusal(self._without_key(words))

    def blocked(self, words: str) -> Blocked:
        """For a reply that holds neither an image nor the model's own reason for giving none."""
        return Blocked(self._without_key(words))

    def with_retries(self, request: Callable[[], T], seed: int) -> T:
        failures = rate_limits = 0
        jitter = random.Random(seed)
        while True:
            self._wait_until(0)
            try:
                return request()
            except ServiceError as error:
                failure = error
            # Raised out here, since a traceback would show the SDK's own error, which may quote the key.
            said = f"{self._service} {f'answered {failure.status}' if failure.status else 'gave no reply'}"
            said += f": {self._without_key(failure.words)}"
            if failure.fatal or failure.status in _FATAL_STATUSES or (failure.retry_after or 0) > _LONGEST_RETRY_AFTER:
                self.cancel()
                raise FatalError(f"{said} (What is done is kept: mend that and run again.)")
            rate_limits += failure.status == 429
            failures += failure.status != 429
            transient = failure.status is None or failure.status >= 500 or failure.status in _TRANSIENT_STATUSES
            if not transient or failures > self._retries or rate_limits >= _RATE_LIMITED_TRIES:
                raise ConnectionError(said)
            backoff = min(_LONGEST_WAIT, _FIRST_WAIT * 2 ** (failures + rate_limits - 1))
            until = time.monotonic() + (backoff if failure.retry_after is None else failure.retry_after)
            if failure.status == 429:
                self._not_before = max(self._not_before, until)
            self._wait_until(until + jitter.uniform(0, backoff / 4))

    def _wait_until(self, moment: float) -> None:
        while (left := max(moment, self._not_before) - time.monotonic()) > 0 and not self._cancelled.wait(left):
            pass
        if self._cancelled.is_set():
            raise ConnectionError("the run was stopped before this call was made")

    def _without_key(self, words: str) -> str:
        """Services quote a bad key, in full or with its middle starred out."""
        words = words.replace(self._key, "(the key)") if len(self._key) > 4 else words
        return " ".join(re.sub(r"[\w-]+\*{3,}\w*", "(the key)", words).split())[:600]


class HostedEditor(Service, ABC):
    hosted = True
    batch_size = 1
    incidental_options = ("timeout", "retries")  # they change no picture, so changing them costs no predictions

    @abstractmethod
    def request(self, image: Image, text: str, seed: int) -> Reply:
        """One call. Raises ServiceError."""

    def edit_batch(self, images: Sequence[Image], texts: Sequence[str], seeds: Sequence[int]) -> list[Reply]:
        examples = zip(images, texts, seeds, strict=True)
        return [self.with_retries(partial(self.request, image, text, seed), seed) for image, text, seed in examples]


def upload_of(image: Image, size: Size) -> bytes:
    """Padded to the size, as PNG. That is most of a call's work, and a source's instructions share it."""
    with _ENCODING:  # they are sent at the same moment
        return _padded_png(image.convert("RGB").tobytes(), image.size, size)


@lru_cache(8)
def _padded_png(pixels: bytes, own_size: Size, size: Size) -> bytes:
    return png(padded(frombytes("RGB", own_size, pixels), size))


def key_from(variables: Sequence[str], options: Iterable[str]) -> str | None:
    """The first that is set. It is never an option, since those are recorded."""
    if "api_key" in options:
        raise CimnliError(f"Give the key as the environment variable {variables[0]}, and not as an option.")
    key = next((key for name in variables if (key := os.environ.get(name, "").strip())), None)
    if key and not re.fullmatch(r"[!-~]+", key):
        raise CimnliError(f"{variables[0]} holds a space or a character that no key has. Copy the key again.")
    return key


def checked_address(base_url: str) -> str:
    parts = urlsplit(str(base_url))
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.username or parts.password or parts.query:
        raise CimnliError("base_url must be like http://localhost:8000/v1, with no password or query: it is recorded.")
    return base_url


def checked_timeout(seconds: Any) -> float:
    if not (isinstance(seconds, int | float) and seconds > 0):
        raise CimnliError(f"The option timeout can't be {seconds!r}. Give a number of seconds.")
    return seconds


def retry_after(headers: Mapping[str, str]) -> float | None:
    """In seconds, from any of the forms that servers use."""
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after-ms"]) / 1000)
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after"]))
    with suppress(KeyError, ValueError):
        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return None
