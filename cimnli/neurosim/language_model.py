"""A chat model as a few-shot parser, as in the paper's Table 19. Its reply is only ever read as data."""

import ast
import json
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from cimnli.datasets.calls import Call
from cimnli.datasets.domain import Domain
from cimnli.datasets.programs import Program
from cimnli.datasets.signatures import problem_with, signatures
from cimnli.models import Refusal
from cimnli.neurosim.reading import Readings

SHIPPED_EXAMPLES = Path(__file__).with_name("examples.jsonl")  # from the `train` splits of two presets
MAX_REPLY = 4000  # characters

Message = dict[str, str]
Example = tuple[str, Program]

_TASK = """Translate an instruction for an image editor into a program. Reply with the program alone.

The functions:
{functions}"""


class LanguageModelParser:
    """`chat` gives the model's reply to a list of messages."""

    def __init__(self, domain: Domain, examples: Sequence[Example], chat: Callable[[list[Message]], str]) -> None:
        self._domain = domain
        self._chat = chat
        listed = "\n".join(f"{name}{signature}" for name, signature in signatures(domain).items())
        self.prompt = [{"role": "system", "content": _TASK.format(functions=listed)}]
        for text, program in examples:
            self.prompt += [
                {"role": "user", "content": text},
                {"role": "assistant", "content": written(Call.of(program))},
            ]

    def __call__(self, text: str) -> Readings:
        reply = self._chat([*self.prompt, {"role": "user", "content": text}])
        try:
            call = read_call(reply)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            raise Refusal(f"The language model's reply is no program: {reply[:200]!r}") from None
        if problem := problem_with(call, self._domain):
            raise Refusal(f"The language model's program is not valid: {problem}.")
        return Readings([call.program()])


def shipped_examples() -> list[Example]:
    records = map(json.loads, SHIPPED_EXAMPLES.read_text("utf-8").splitlines())
    return [(record["text"], read_call(record["program"]).program()) for record in records]


def written(call: Call) -> str:
    """As in `remove(unique(filter_shape(scene(), cube)))`. Python's own words get an underscore."""
    name = f"{call.function}_" if call.function in ("if", "except", "not") else call.function
    return f"{name}({', '.join([*map(written, call.inputs), *call.values])})"


def read_call(reply: str) -> Call:
    """The inverse of `written`. It may stand in a code block, and after a model's thinking."""
    text = reply.rpartition("</think>")[2]
    blocks = re.findall(r"```(?:\w+\n)?(.*?)```", text, re.DOTALL)
    text = " ".join((blocks[-1] if blocks else text).split()).strip("`")
    if len(text) > MAX_REPLY:
        raise ValueError("too long")
    return _call(ast.parse(re.sub(r"\b(if|except|not)\s*\(", r"\1_(", text), mode="eval").body)


def _call(node: ast.expr) -> Call:
    if not (isinstance(node, ast.Call) and isinstance(node.func, ast.Name)) or node.keywords:
        raise ValueError("not a call")
    inputs = [_call(argument) for argument in node.args if isinstance(argument, ast.Call)]
    values = [_value(argument) for argument in node.args if not isinstance(argument, ast.Call)]
    return Call(node.func.id.removesuffix("_"), tuple(inputs), tuple(values))


def _value(node: ast.expr) -> str:
    if isinstance(node, ast.Name):
        return node.id
    if isinstance(node, ast.Constant):
        return str(node.value)
    raise ValueError("not a value")
