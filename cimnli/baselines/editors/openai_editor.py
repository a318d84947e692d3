"""`--model openai:MODEL`: OpenAI's `images.edit`, or any server that speaks it."""

import base64
import inspect
import os
import re
from typing import Any

from PIL.Image import Image

from cimnli.baselines.editors.hosted import (
    HostedEditor,
    ServiceError,
    checked_address,
    checked_timeout,
    key_from,
    retry_after,
    upload_of,
)
from cimnli.datasets.storage.padding import nearest_shape, parse_size
from cimnli.errors import CimnliError, unknown_name
from cimnli.models import Reply

_SIZES = ((1024, 1024), (1536, 1024), (1024, 1536))  # those that every model offers
_SET_HERE = {"model", "image", "images", "prompt", "n", "stream", "partial_images", "extra_headers", "extra_query"}
_OWN = {"base_url", "size", "timeout", "retries"}
_REFUSALS = ("moderation_blocked", "content_policy_violation", "content_filter", "contentFilter")
_FATAL = re.compile(r"quota|billing|credit|budget|api_key|model")  # in an error's code, type or parameter
# These keep an input's details only if asked to. Later models always do, and refuse the parameter.
_LOW_FIDELITY = re.compile(r"gpt-image-1(\.5)?(-\d.*)?|chatgpt-image-latest")


class OpenAIEditor(HostedEditor):
    """Further options go to `images.edit`, as `quality=high` does."""

    def __init__(
        self,
        weights: str | None = None,
        base_url: str | None = None,
        size: str | None = None,
        timeout: float = 300,
        retries: int = 4,
        **options: Any,
    ) -> None:
        if not weights:
            raise CimnliError("Name the model, as in --model openai:MODEL.")
        try:
            import openai
        except ImportError:
            raise CimnliError('This model needs OpenAI\'s SDK. Install it with: pip install ".[openai]"') from None
        key = key_from(["OPENAI_API_KEY"], options)
        address = base_url or os.environ.get("OPENAI_BASE_URL")
        if not (key or address):
            raise CimnliError("OPENAI_API_KEY is not set. Set it, or give --option base_url=URL for your own server.")
        super().__init__("The server" if address else "OpenAI", key or "", retries)
        self._client = openai.OpenAI(
            api_key=key or "none",
            base_url=checked_address(address) if address else None,
            timeout=checked_timeout(timeout),
            max_retries=0,
        )
        accepted = set(inspect.signature(self._client.images.edit).parameters) - _SET_HERE
        for name in options.keys() - accepted:
            raise unknown_name("option", name, accepted | _OWN)
        self._sizes = _SIZES if size is None else (parse_size(size, "size"),)
        call = {"model": weights, "input_fidelity": "high" if _LOW_FIDELITY.fullmatch(weights) else None} | options
        self._call: dict[str, Any] = {name: value for name, value in call.items() if value is not None}
        self.card = {"revision": str(self._client.base_url), "call": self._call, "sdk": f"openai {openai.__version__}"}

    def request(self, image: Image, text: str, seed: int) -> Reply:
        import openai

        width, height = size = nearest_shape(image.size, self._sizes)
        upload = ("source.png", upload_of(image, size), "image/png")
        try:
            reply = self._client.images.edit(image=upload, prompt=text, size=f"{width}x{height}", **self._call)
        except openai.APIStatusError as error:
            words = str(error.body.get("message", error.body) if isinstance(error.body, dict) else error.message)
            if error.code in _REFUSALS:
                return Reply(self.blocked(words))
            fatal = error.status_code < 500 and bool(_FATAL.search(f"{error.code} {error.type} {error.param}"))
            raise ServiceError(words, error.status_code, fatal, retry_after(error.response.headers)) from None
        except (openai.APIError, ValueError) as error:  # a stall, a dropped connection, or half a reply
            raise ServiceError(str(error.__cause__ or error)) from None
        if not isinstance(reply, openai.types.ImagesResponse):
            raise ServiceError("that is no reply of images.edit. Check base_url", 200, fatal=True)

        usage = reply.model_dump(include={"usage"}, exclude_none=True, warnings=False).get("usage", {})
        picture = reply.data[0] if reply.data else None
        if picture and picture.b64_json:
            return Reply(base64.b64decode(picture.b64_json), usage)
        if picture and picture.url:
            raise ServiceError("a link in place of the image. Give --option response_format=b64_json", 200, fatal=True)
        return Reply(self.blocked("the reply held no image"), usage)
