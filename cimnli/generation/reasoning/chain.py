"""`chain`: "Remove the cube nearest to the other ball of the same color as the cylinder"."""

from collections.abc import Sequence
from itertools import islice

from cimnli.datasets.calls import Call
from cimnli.generation.hard.chains import HardChainFinder
from cimnli.generation.reasoning.author import Author, Phrase, sentences
from cimnli.generation.reasoning.clarity import ClearFacts
from cimnli.generation.streams import Streams

MOST_HOPS = 4
_TAILS = 6  # that one draw chooses from


class ClearChainFinder(HardChainFinder):
    def __init__(self, facts: ClearFacts) -> None:
        super().__init__(facts.floor.domain, facts.solids, facts.floor.setup)
        self._clear = facts

    def clearly_nearest(self, anchor: int, found: int, candidates: Sequence[int]) -> bool:
        rivals = [index for index in candidates if index not in (anchor, found)]
        return bool(rivals) and all(self._clear.plainly_nearer(anchor, found, rival) for rival in rivals)


def hops_of(streams: Streams) -> int:
    return streams.balanced("chain hops", range(1, MOST_HOPS + 1))[0]


def write_chain(author: Author) -> Phrase:
    """As in the hard split, the object is drawn last, with even chances among those that the rest could lead to."""
    finder = ClearChainFinder(author.source)
    hops = hops_of(author.streams)
    fewest_ends = 3 if hops <= 2 else 2
    tail = author.any_of(
        list(islice(finder.tails(hops, author.any_of(finder.hop_kinds), author.rng, fewest_ends), _TAILS))
    )
    end = author.any_of(tail.ends)
    chain = finder.complete(tail, end, author.rng)

    # Each later description fits several objects, so a relation can only belong to the noun just before it.
    phrase = f"the {author.phraser.phrase(chain, explicit=hops > 1)}"
    selection = Call.of(chain.program(author.domain, "keep")).inputs[0]
    introduced = author.rng.random() < 0.5
    # The edit would suit every end, so it doesn't tell which is meant.
    edit = author.any_edit(
        Phrase(selection, "it" if introduced else phrase, tuple(tail.ends), named=introduced), "chain"
    )
    return Phrase(edit.call, sentences(f"find {phrase}, and {edit.text}" if introduced else edit.text), (end,))
