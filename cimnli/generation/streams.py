"""A scene's randomness, which depends only on (seed, split, index)."""

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random
from typing import TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class Streams:
    seed: int
    split: str
    index: int

    def random(self, purpose: str) -> Random:
        """A stream of its own for each purpose, so that drawing more from one never moves another."""
        return Random(f"{self.seed}/{self.split}/{self.index}/{purpose}")

    def balanced(self, purpose: str, options: Sequence[T]) -> list[T]:
        """The options in order of preference. Each comes first once in every block of len(options) scenes.

        Blocks are shuffled for each purpose, so that hops, attributes and relations don't go together.
        """
        block, place = divmod(self.index, len(options))
        order = list(options)
        Random(f"{self.seed}/{self.split}/block {block}/{purpose}").shuffle(order)
        return order[place:] + order[:place]


def shuffled(options: Sequence[T], rng: Random) -> list[T]:
    return rng.sample(options, len(options))
