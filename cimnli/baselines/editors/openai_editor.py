"""`--model openai:MODEL`: OpenAI's `images.edit`, or any server that speaks it."""

import base64
import inspect
import re
from importlib.metadata import version
from typing import Any

from PIL.Image import Image

from cimnli.baselines.editors.hosted import (
    HostedEditor,
    ServiceError,
    upload_of,
)
from cimnli.baselines.editors.openai_service import OpenAIService
from cimnli.datasets.storage.padding import nearest_shape, parse_size
from cimnli.errors import CimnliError, unknown_name
from cimnli.models import Blocked, Reply

_SIZES = ((1024, 1024), (1536, 1024), (1024, 1536))  # those that every model offers
_SET_HERE = {"model", "image", "images", "prompt", "n", "stream", "partial_images", "extra_headers", "extra_query"}
_OWN = {"base_url", "size", "timeout", "retries"}
# These keep an input's details only if asked to. Later models always do, and refuse the parameter.
_LOW_FIDELITY = re.compile(r"gpt-image-1(\.5)?(-\d.*)?|chatgpt-image-latest")


class OpenAIEditor(OpenAIService, HostedEditor):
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
        super().__init__(base_url, timeout, retries, options)
        accepted = set(inspect.signature(self.client.images.edit).parameters) - _SET_HERE
        for name in options.keys() - accepted:
            raise unknown_name("option", name, accepted | _OWN)
        self._sizes = _SIZES if size is None else (parse_size(size, "size"),)
        call = {"model": weights, "input_fidelity": "high" if _LOW_FIDELITY.fullmatch(weights) else None} | options
        self._call: dict[str, Any] = {name: value for name, value in call.items() if value is not None}
        self.card = {"revision": str(self.client.base_url), "call": self._call, "sdk": f"openai {version('openai')}"}

    def request(self, image: Image, text: str, seed: int) -> Reply:
        width, height = size = nearest_shape(image.size, self._sizes)
        upload = ("source.png", upload_of(image, size), "image/png")
        try:
            with self.as_service_errors():
                reply = self.client.images.edit(image=upload, prompt=text, size=f"{width}x{height}", **self._call)
        except Blocked as blocked:
            return Reply(blocked)
        self.require_reply(reply, "ImagesResponse")

        usage = reply.model_dump(include={"usage"}, exclude_none=True, warnings=False).get("usage", {})
        picture = reply.data[0] if reply.data else None
        if picture and picture.b64_json:
            return Reply(base64.b64decode(picture.b64_json), usage)
        if picture and picture.url:
            raise ServiceError("a link in place of the image. Give --option response_format=b64_json", 200, fatal=True)
        return Reply(self.blocked("the reply held no image"), usage)
