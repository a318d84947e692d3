"""Solvers that look for a chain's object without reading its first description."""

import math
from collections import Counter
from collections.abc import Collection

from cimnli.datasets.domain import Domain
from cimnli.datasets.executor import Facts
from cimnli.datasets.programs import Chain
from cimnli.datasets.scenes import Scene, offset_along
from cimnli.generation.audit.rules import ends_from_any_start
from cimnli.generation.hard.chains import HardChainFinder


def chances(domain: Domain, chain: Chain, scene: Scene, wanted: int) -> dict[str, float]:
    """Each solver's chance of taking the wanted object. NaN where it doesn't apply to such a chain."""

    def guess(among: Collection[int]) -> float:
        return (wanted in among) / len(among)

    facts = Facts.of(scene)
    things = scene.objects
    matches = facts.matching(chain.descriptions[-1])
    ends = Counter(ends_from_any_start(chain, facts))
    solvers = {
        "last_description": guess(matches),
        "extreme_match": math.nan,
        "any_end": guess(ends),
        "likeliest_end": guess([end for end, starts in ends.items() if starts == max(ends.values())]),
        "allowed_end": math.nan,
    }
    if chain.hard:
        return solvers | {"allowed_end": guess(HardChainFinder(domain, things, scene).tail_of(chain).ends)}
    direction = scene.directions[chain.relations[-1]]
    extreme = max(matches, key=lambda i: offset_along(direction, things[0], things[i]))
    return solvers | {"extreme_match": guess([extreme])}
