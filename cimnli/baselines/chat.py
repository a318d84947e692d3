"""`neurosim-llm`: NeuroSIM-plus with a chat model as its parser, behind an OpenAI-compatible address or run here."""

import threading
from collections.abc import Callable
from copy import deepcopy
from pathlib import Path
from typing import Any

from cimnli.baselines.editors.openai_service import OpenAIService
from cimnli.datasets.storage.split import Split
from cimnli.errors import CimnliError
from cimnli.jobs.caches import cache_folder, ensure_cached
from cimnli.jobs.files import digest, stamp, write
from cimnli.learning.device import choose_device
from cimnli.learning.downloads import downloading
from cimnli.neurosim.language_model import Example, LanguageModelParser, Message, shipped_examples
from cimnli.neurosim.plus.reference import TwoViewEditor

_HOSTED = "openai:"
_MAX_SHOTS = 200
_MAX_NEW_TOKENS = 256  # of a local model: the longest program in the datasets has about 200


class NeuroSIMLanguageModel(TwoViewEditor):
    """`llm` is "openai:MODEL", or a Hub name or a folder for transformers. `examples` is a dataset with `train`."""

    incidental_options = ("timeout", "retries")

    def __init__(
        self,
        weights: str | Path | None = None,
        device: str | None = None,
        llm: str | None = None,
        examples: str | Path | None = None,
        shots: int | None = None,
        base_url: str | None = None,
        timeout: float = 300,
        retries: int = 4,
    ) -> None:
        if not isinstance(llm, str):
            raise CimnliError("Name the language model, as in --option llm=openai:MODEL or --option llm=HUB/NAME.")
        if not (shots is None or (isinstance(shots, int) and 0 <= shots <= _MAX_SHOTS)):
            raise CimnliError(f"The option shots can't be {shots!r}. Give a whole number up to {_MAX_SHOTS}.")
        if base_url and not llm.startswith(_HOSTED):
            raise CimnliError(f"base_url is for a served model. Give --option llm={_HOSTED}{llm}.")
        super().__init__(weights, device)
        chat: HostedChat | LocalChat
        if llm.startswith(_HOSTED):
            chat = HostedChat(llm.removeprefix(_HOSTED), base_url, timeout, retries)
            self.cancel = chat.cancel
        else:
            chat = LocalChat(llm, device)
        shown = _examples(examples, shots)
        self.parser = parser = LanguageModelParser(self.domain, shown, _kept(chat.revision, chat))
        self.card |= {"llm": llm, "shots": len(shown), "revision": digest([chat.revision, parser.prompt])}


class HostedChat(OpenAIService):
    def __init__(self, model: str, base_url: str | None, timeout: float, retries: int) -> None:
        super().__init__(base_url, timeout, retries)
        self._model = model
        self.revision = f"{self.client.base_url} {model}"

    def __call__(self, messages: list[Message]) -> str:
        def request() -> str:
            with self.as_service_errors():
                reply = self.client.chat.completions.create(model=self._model, messages=messages)  # type: ignore[arg-type]
            choice = self.require_reply(reply, "ChatCompletion").choices[:1]
            if not choice or choice[0].finish_reason == "content_filter":
                raise self.blocked("the reply held no answer")
            return choice[0].message.content or choice[0].message.refusal or ""

        return self.with_retries(request, seed=len(messages[-1]["content"]))


class LocalChat:
    """Greedy. All prompts begin with the same examples, so the model reads those once."""

    def __init__(self, name: str, device: str | None) -> None:
        from transformers import AutoModelForCausalLM, AutoTokenizer
        from transformers.utils import cached_file

        with downloading(name):
            self._tokenizer: Any = AutoTokenizer.from_pretrained(name)
            self._model: Any = AutoModelForCausalLM.from_pretrained(name, use_safetensors=True, dtype="auto")
        if not self._tokenizer.chat_template:
            raise CimnliError(f"{name} is no chat model: it has no chat template. Choose an instruction-tuned one.")
        where = choose_device(device)
        self._model = (self._model.float() if where.type == "cpu" else self._model).to(where).eval()
        folder = Path(str(cached_file(name, "config.json"))).parent  # from the Hub, it is named after the commit
        self.revision = stamp(folder) if Path(name).is_dir() else f"{name} {folder.name}"
        self._read: tuple[list[int], Any] = ([], None)
        self._lock = threading.Lock()

    def __call__(self, messages: list[Message]) -> str:
        import torch

        tokens = self._tokens(messages, add_generation_prompt=True)
        examples = self._tokens(messages[:-1])
        with self._lock, torch.no_grad():
            if self._read[0] != examples:
                prefix = torch.tensor([examples], device=self._model.device)
                self._read = examples, self._model(prefix, use_cache=True, logits_to_keep=1).past_key_values
            cache = deepcopy(self._read[1]) if tokens[: len(examples)] == examples else None
            given = torch.tensor([tokens], device=self._model.device)
            settings = {"max_new_tokens": _MAX_NEW_TOKENS, "do_sample": False, "attention_mask": torch.ones_like(given)}
            [output] = self._model.generate(given, past_key_values=cache, **settings)
        return self._tokenizer.decode(output[len(tokens) :], skip_special_tokens=True)

    def _tokens(self, messages: list[Message], **options: Any) -> list[int]:
        return self._tokenizer.apply_chat_template(messages, tokenize=True, return_dict=False, **options)


def _kept(model: str, chat: Callable[[list[Message]], str]) -> Callable[[list[Message]], str]:
    """Each reply is kept in the cache, so that none is paid for twice."""

    def ask(messages: list[Message]) -> str:
        path = cache_folder() / "replies" / f"{digest([model, messages])}.txt"
        ensure_cached(path, lambda: write(path, chat(messages).encode(errors="replace")))
        return path.read_bytes().decode()

    return ask


def _examples(data: str | Path | None, shots: int | None) -> list[Example]:
    shipped = shipped_examples()
    if data is None:
        if shots and shots > len(shipped):
            raise CimnliError(f"Only {len(shipped)} examples are shipped. For more, give --option examples=DATASET.")
        return shipped[:shots]
    instructions = Split(data, "train").instructions
    return [(each.text, each.program) for each in instructions[: len(shipped) if shots is None else shots]]
