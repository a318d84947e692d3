"""The commands that train a model and try it on one image."""

import json
from dataclasses import asdict
from io import BytesIO
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import cimnli
from cimnli.datasets.storage import DEFAULT_FOLDER
from cimnli.errors import CimnliError

if TYPE_CHECKING:
    from PIL.Image import Image

    from cimnli.models import Trace

Device = Annotated[str | None, Option(help="cpu, cuda, cuda:N or mps: by default the GPU, if there is one.")]
Weights = Annotated[str | None, Option(metavar="PATH", help="In place of the model's own.")]
Options = Annotated[list[str] | None, Option("--option", metavar="KEY=VALUE", help="For the model. Repeat for more.")]


def parse_options(pairs: list[str] | None) -> dict[str, Any]:
    """A value is JSON where it can be, so 7.5 is a number and False is false, and text otherwise."""
    options = {}
    for key, equals, value in (pair.partition("=") for pair in pairs or ()):
        if not (equals and key.strip()) or key.strip() in options:
            raise CimnliError(f"--option {key} needs one value. Give each option once, as KEY=VALUE.")
        try:
            options[key.strip()] = json.loads(
                {"true": "true", "false": "false", "none": "null"}.get(value.lower(), value)
            )
        except ValueError:
            options[key.strip()] = value
    return options


def train(
    model: Annotated[str, Argument(help="A name such as neurosim, timgan or inspector. A wrong one lists them all.")],
    data: Annotated[Path, Option(help="A dataset with a train split.")] = DEFAULT_FOLDER,
    out: Annotated[Path | None, Option(help="For checkpoints and weights: by default models/MODEL.")] = None,
    train_size: Annotated[int | None, Option(help="Use only the first so many instructions.")] = None,
    minutes: Annotated[float | None, Option(help="Shorten the training steps to fit this time.")] = None,
    device: Device = None,
    seed: int = 0,
    weights: Annotated[Path | None, Option(help="A trained neurosim, or an ip2p pipeline, to start from.")] = None,
    config: Annotated[str | None, Option(metavar="cpu|paper|FILE.toml", help="Sizes and schedules.")] = None,
    option: Annotated[list[str] | None, Option(metavar="KEY=VALUE", help="One key of the config.")] = None,
) -> None:
    """Train a model, or continue its training."""
    path = cimnli.train(
        model, data, out, train_size=train_size, minutes=minutes, device=device, seed=seed,
        weights=weights, config=config, options=parse_options(option),
    )  # fmt: skip
    print(f"Wrote {path}")


def edit(
    image: Annotated[Path, Argument(help="An image file.")],
    instruction: Annotated[str, Argument(help='As in "Remove the cube left of the red ball."')],
    model: Annotated[str, Option(help="Any editor that `evaluate` takes.")] = "neurosim-grammar",
    out: Annotated[Path | None, Option(help="By default a new file here, named after the image.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print program, objects and selected as JSON.")] = False,
    explain: Annotated[Path | None, Option(metavar="FILE", help="Draw the reasoning steps into this image.")] = None,
    weights: Weights = None,
    option: Options = None,
    device: Device = None,
) -> None:
    """Edit one image, and print the program with the objects chosen at each step."""
    from cimnli.datasets.storage.images import SUFFIXES
    from cimnli.jobs.outputs import require_replaceable

    if out is None:
        names = (Path(f"{image.stem}-edited{f'-{n}' if n > 1 else ''}.png") for n in count(1))
        out = next(name for name in names if not name.exists())
    for flag, path in [("--out", out), *([("--explain", explain)] if explain else [])]:
        if path.suffix.lower() not in SUFFIXES:
            raise CimnliError(f"{flag} must end in one of {', '.join(SUFFIXES)}.")
        if path.exists() and image.exists() and path.samefile(image):
            raise CimnliError(f"{flag} would replace the source {image}. Choose another file.")
        require_replaceable(path)
    if explain and explain.resolve() == out.resolve():
        raise CimnliError(f"--explain would replace the result {out}. Choose another file.")
    try:
        trace = cimnli.edit(image, instruction, model, weights=weights, options=parse_options(option), device=device)
    except cimnli.Refusal as refusal:
        if explain and refusal.trace and refusal.trace.steps:
            _save(cimnli.draw_trace(image, refusal.trace), explain)
        raise
    if explain:
        _save(cimnli.draw_trace(image, trace), explain)
    _save(trace.image, out)
    print(json.dumps(_as_json(trace) | {"image": str(out)}) if as_json else f"{_as_text(trace)}Wrote {out}")


def _save(image: "Image", path: Path) -> None:
    from cimnli.jobs.outputs import replace_file

    buffer = BytesIO()
    buffer.name = path.name  # from which Pillow takes the format
    image.convert("RGB").save(buffer, quality=95)
    replace_file(path, buffer.getvalue())


def _as_json(trace: "Trace") -> dict[str, Any]:
    return {
        "program": [node.model_dump() for node in trace.program],
        "objects": [asdict(thing) for thing in trace.objects],
        "selected": trace.selected if trace.steps and trace.steps[-1] else None,
        "steps": trace.steps,
        "edited": trace.edited and asdict(trace.edited),
    }


def _as_text(trace: "Trace") -> str:
    if not trace.steps:
        return ""
    lines = ["Objects"]
    for index, thing in enumerate(trace.objects):
        lines.append(f"  {index:<3}{' '.join(thing.attributes.values()):<32}box {[round(edge) for edge in thing.box]}")
    lines.append("Program")
    for node, chosen in zip(trace.program, trace.steps, strict=True):
        step = f"{node.function}({', '.join(node.value_inputs)})"
        lines.append(f"  {step:<34} -> {', '.join(map(str, chosen))}")
    return "\n".join(lines) + "\n"
