"""`--model gemini:MODEL`: Google's image models, through `generate_content`."""

import os
import re
from typing import Any

from PIL.Image import Image
from pydantic import ValidationError

from cimnli.baselines.editors.hosted import (
    HostedEditor,
    ServiceError,
    checked_address,
    checked_timeout,
    key_from,
    retry_after,
    upload_of,
)
from cimnli.datasets.storage.padding import megapixel_size, nearest_shape
from cimnli.errors import CimnliError, first_problem, unknown_name
from cimnli.models import Reply

_RATIOS = ((1, 1), (5, 4), (4, 3), (3, 2), (16, 9), (4, 5), (3, 4), (2, 3), (9, 16))  # those that every model offers
_SET_HERE = {"http_options", "image_config", "response_modalities", "seed", "candidate_count"}
_OWN = {"base_url", "image_size", "timeout", "retries"}
# A bad key has the status 400, and a spent quota the 429 of a rate limit, so only the details tell them apart.
_FATAL = re.compile(r"API_KEY_INVALID|API key|FAILED_PRECONDITION|PerDay|limit: 0\b|depleted|spending cap")
_OWN_ENDINGS = ("STOP", "NO_IMAGE")  # any other means that a filter or a limit cut the model short


class GeminiEditor(HostedEditor):
    """Further options go to the request's `GenerateContentConfig`, as `temperature=0` does."""

    def __init__(
        self,
        weights: str | None = None,
        base_url: str | None = None,
        image_size: str | None = None,
        timeout: float = 300,
        retries: int = 4,
        **options: Any,
    ) -> None:
        if not weights:
            raise CimnliError("Name the model, as in --model gemini:MODEL.")
        try:
            from google import genai
        except ImportError:
            raise CimnliError('This model needs Google\'s SDK. Install it with: pip install ".[gemini]"') from None
        if not (key := key_from(["GOOGLE_API_KEY", "GEMINI_API_KEY"], options)):  # in the SDK's own order
            raise CimnliError("GEMINI_API_KEY is not set. Set it to your key.")
        super().__init__("Gemini", key, retries)
        accepted = genai.types.GenerateContentConfig.model_fields.keys() - _SET_HERE
        for name in options.keys() - accepted:
            raise unknown_name("option", name, accepted | _OWN)
        try:
            self._config = genai.types.GenerateContentConfig(response_modalities=["TEXT", "IMAGE"], **options)
        except ValidationError as error:
            raise CimnliError(f"--option {first_problem(error)}.") from None
        address = base_url or os.environ.get("GOOGLE_GEMINI_BASE_URL")
        http = genai.types.HttpOptions(
            base_url=checked_address(address) if address else None,
            timeout=round(1000 * checked_timeout(timeout)),
            retry_options=genai.types.HttpRetryOptions(attempts=1),
        )
        self._client = genai.Client(api_key=key, vertexai=False, http_options=http)
        self._model = weights
        self._image_size = image_size and str(image_size).upper()
        call = {"model": weights, "image_size": self._image_size} | options
        self.card = {"revision": address, "call": call, "sdk": f"google-genai {genai.__version__}"}

    def request(self, image: Image, text: str, seed: int) -> Reply:
        from google.genai import errors, types

        ratio = nearest_shape(image.size, _RATIOS)
        upload = types.Part.from_bytes(data=upload_of(image, megapixel_size(ratio)), mime_type="image/png")
        shape = types.ImageConfig(aspect_ratio="{}:{}".format(*ratio), image_size=self._image_size)
        no_tools = types.AutomaticFunctionCallingConfig(disable=True)
        config = self._config.model_copy(
            update={"image_config": shape, "seed": seed % 2**31, "automatic_function_calling": no_tools}
        )
        contents = types.UserContent([upload, types.Part(text=text)])
        try:
            reply = self._client.models.generate_content(model=self._model, contents=contents, config=config)
        except errors.APIError as error:
            fatal = error.code < 500 and bool(_FATAL.search(str(error.details)))
            raise ServiceError(str(error.message or error.details), error.code, fatal, _delay(error)) from None
        except Exception as error:  # the SDK lets its transport's errors through: a stall, or a dropped connection
            raise ServiceError(f"{type(error).__name__}: {error}") from None

        usage = reply.usage_metadata.model_dump(mode="json", exclude_none=True) if reply.usage_metadata else {}
        parts = [part for part in reply.parts or () if not part.thought]  # a thinking model's drafts are no answer
        if images := [part.inline_data.data for part in parts if part.inline_data and part.inline_data.data]:
            return Reply(images[-1], usage)
        blocked = reply.prompt_feedback and reply.prompt_feedback.block_reason
        ending = blocked or (reply.candidates and reply.candidates[0].finish_reason)
        words = " ".join(part.text for part in parts if part.text).strip()
        if words and (not ending or ending.value in _OWN_ENDINGS):
            return Reply(self.refusal(words), usage)
        words = words or "the reply held no image"
        return Reply(self.blocked(f"{words} ({ending.value})" if ending else words), usage)


def _delay(error: Any) -> float | None:
    """Gemini gives it among the error's details, as in {"retryDelay": "17s"}."""
    details = error.details.get("error", {}) if isinstance(error.details, dict) else {}
    for detail in details.get("details", ()) if isinstance(details, dict) else ():
        if found := re.fullmatch(r"([\d.]+)s", str(detail.get("retryDelay"))):
            return float(found[1])
    return retry_after(error.response.headers)
