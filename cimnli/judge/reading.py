"""All that the judge sees of an output, before it knows what was asked for."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from cimnli.judge.alignment import Alignment
from cimnli.judge.inspector import Sighting
from cimnli.judge.tone import Tone


@dataclass(frozen=True)
class Reading:
    image: Image.Image  # in its source's frame and tone, at the judged size
    alignment: Alignment
    tone: Tone
    sightings: list[Sighting]
    source_sightings: list[Sighting]  # what the inspector makes of the source
    artifacts: NDArray[np.float32]  # [h, w]: the artifact detector's logit for each cell
