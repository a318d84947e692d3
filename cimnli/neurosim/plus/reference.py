"""`neurosim-grammar`: a parser that is given the language, before networks for both views."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from PIL import Image

from cimnli.datasets.outcome import Outcome
from cimnli.errors import CimnliError
from cimnli.jobs.files import digest, sha256
from cimnli.learning.device import choose_device
from cimnli.learning.weights import load_card
from cimnli.models import Refusal, Trace
from cimnli.neurosim.grammar.parser import GrammarParser
from cimnli.neurosim.plus.editor import Plan, ProgramEditor
from cimnli.neurosim.plus.networks import CLOSE, REFERENCE, SHIPPED, load_networks
from cimnli.neurosim.plus.sight import Sight
from cimnli.neurosim.reading import Readings, effect_of


class TwoViewEditor(ProgramEditor):
    """`weights` is the file of one view, or a folder with either or both, to use in place of the shipped ones."""

    def __init__(self, weights: str | Path | None = None, device: str | None = None) -> None:
        paths = {name: SHIPPED / f"{name}.safetensors" for name in (REFERENCE, CLOSE)}
        paths |= _weights_in(Path(weights)) if weights else {}
        self._networks = {name: load_networks(path, name)[0] for name, path in paths.items()}
        for networks in self._networks.values():
            networks.requires_grad_(False).to(choose_device(device))
        self.domain = self._networks[REFERENCE].domain
        self.card: dict[str, Any] = {"domain": self.domain.name, "supervision": "supervised", "trained_for_hard": True}
        self.card["weights_sha256"] = digest([sha256(path) for path in paths.values()])

    def look_at(self, image: Image.Image) -> Sight:
        """With the networks whose model of the bare floor explains the picture better."""
        sights = [Sight(networks, image, close=name == CLOSE) for name, networks in self._networks.items()]
        return min(sights, key=lambda sight: sight.networks.light.misfit(sight.frame, sight.view))

    def plan_in(self, sight: Sight, readings: Readings) -> Plan:
        """Half a cube can pass for a cylinder. Where that is in doubt, the instruction settles it."""
        try:
            return super().plan_in(sight, readings)
        except Refusal as refusal:
            with suppress(Refusal):
                if other := sight.second_guess():
                    return super().plan_in(other, readings)
            raise refusal from None

    def worth_drawing(self, outcome: Outcome, sight: Sight, trace: Trace) -> Outcome:
        effect = effect_of(outcome, sight.facts)
        if outcome.changed and not (effect.changed or effect.gone or effect.placed):
            name = " ".join(sight.facts.attributes[min(outcome.changed)].values())
            raise Refusal(f"That would change nothing: the object is a {name} already.", trace)
        return effect


class NeuroSIMGrammar(TwoViewEditor):
    def __init__(self, weights: str | Path | None = None, device: str | None = None) -> None:
        super().__init__(weights, device)
        self.parser = GrammarParser(self.domain)


def _weights_in(path: Path) -> dict[str, Path]:
    """By the name of their view's networks."""
    files = [path] if path.is_file() else sorted(path.glob("*.safetensors"))
    found = {name: file for file in files if (name := load_card(file).get("model")) in (REFERENCE, CLOSE)}
    if not found:
        raise CimnliError(f"{path} holds no weights of {REFERENCE}. If they are another model's, name it with --model.")
    return found
