"""What the kinds write with: ways to refer to a scene's objects and to edit them, each as a call with its English."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from random import Random
from typing import TypeVar

from cimnli.datasets.calls import SCENE, Call
from cimnli.datasets.domain import NEAREST, Domain
from cimnli.datasets.executor import Step, run
from cimnli.datasets.facts import FARTHEST, Facts, ProgramError
from cimnli.datasets.operations import Add, Change, Remove
from cimnli.datasets.operations.move import destination
from cimnli.datasets.phrasing import Phraser, indefinite
from cimnli.datasets.programs import Description
from cimnli.generation.chains import ChainFinder
from cimnli.generation.reasoning.clarity import ClearFacts, Unclear
from cimnli.generation.streams import Streams

T = TypeVar("T")

ORDINALS = ("first", "second", "third", "fourth")
_FROM = {"left": "left", "right": "right", "front": "front", "behind": "back"}
_BY_DISTANCE = {NEAREST: ("nearest to", "closest to"), FARTHEST: ("farthest from", "furthest from")}
_ANY_OBJECT = 0.25  # how often a group is just "the objects", where a narrower one exists


class Unfit(ProgramError):
    """This draw doesn't suit the scene, so another is made."""


def require(condition: object) -> None:
    if not condition:
        raise Unfit


@dataclass(frozen=True)
class Phrase:
    call: Call
    text: str
    objects: tuple[int, ...] = ()  # those that it selects, or edits
    anchors: tuple[int, ...] = ()  # those that it names on the way
    named: bool = False  # whether it is a plain name, with no relation


@dataclass(frozen=True)
class Author:
    """For one kind of instruction in one scene."""

    source: ClearFacts
    streams: Streams
    rng: Random
    scene: Call = SCENE  # as the steps so far have left it

    @property
    def domain(self) -> Domain:
        return self.source.floor.domain

    @cached_property
    def facts(self) -> Facts:
        return self.step(self.scene).facts

    @cached_property
    def phraser(self) -> Phraser:
        return Phraser(self.domain, self.rng)

    def after(self, edit: Phrase) -> "Author":
        return replace(self, scene=edit.call.into("after"))

    def step(self, call: Call) -> Step:
        last = run(call.program(), self.source, self.domain)[-1]
        if last.failed:
            raise last.output
        return last

    def turn(self, purpose: str, options: Sequence[T]) -> T:
        """This scene's option. Over a split, each is taken equally often."""
        return self.streams.balanced(purpose, options)[0]

    def any_of(self, options: Collection[T]) -> T:
        require(options)
        return self.rng.choice(list(options))

    def any_object(self, but: Collection[int] = ()) -> int:
        return self.any_of([index for index in self.facts.present if index not in but])

    def described(self, description: Description) -> Call:
        return self.scene.filtered(description, self.domain)

    def plural(self, description: Description) -> str:
        return f"{self.phraser.noun(description)}s"

    def groups(self, fewest: int) -> list[Description]:
        """The short descriptions that fit so many objects or more."""
        return [description for description, members in self._members.items() if len(members) >= fewest]

    def group(self, fewest: int, but: Collection[int] = ()) -> tuple[Description, list[int]]:
        """One of those that fits none of `but`, with its objects."""
        groups = [description for description in self.groups(fewest) if not set(self._members[description]) & set(but)]
        narrower = [description for description in groups if description]
        description = self.any_of(groups if not narrower or self.rng.random() < _ANY_OBJECT else narrower)
        return description, self._members[description]

    def name(self, index: int, silent_on: str = "", rivals: Sequence[Collection[str]] = ()) -> Phrase:
        """A short name with the object's noun, which fits none of the `rivals` and doesn't state that attribute."""
        names = [
            name
            for name in self._finder.names(index)
            if silent_on not in map(self.domain.attribute_of.get, name) and not any({*name} <= {*r} for r in rivals)
        ]
        noun = self.facts.attributes[index][self.domain.noun_attribute]
        names = [name for name in names if noun in name] or names
        require(names)
        longest = max(2, min(map(len, names)))
        name = self.any_of([name for name in names if len(name) <= longest])
        return Phrase(self.described(name).into("unique"), f"the {self.phraser.noun(name)}", (index,), named=True)

    def by_distance(self, relation: str, but: Collection[int] = (), fewest: int = 3) -> Phrase:
        """As in "the ball nearest to the cube"."""
        description, members = self.group(fewest)
        return self.distant(relation, description, *self.anchored(relation, members, fewest, but))

    def distant(self, relation: str, description: Description, wanted: int, anchor: Phrase) -> Phrase:
        call = self.described(description).into(relation, anchor.call).into("unique")
        text = f"the {self.phraser.noun(description)} {self.rng.choice(_BY_DISTANCE[relation])} {anchor.text}"
        return Phrase(call, text, (wanted,), anchor.objects)

    def anchored(
        self, relation: str, members: Sequence[int], fewest: int, but: Collection[int] = ()
    ) -> tuple[int, Phrase]:
        """A member, and an anchor that leads to it. So many could have been drawn, so that none is a safe guess."""
        anchors_of = defaultdict(list)
        for anchor in (index for index in self.facts.present if index not in but):
            with suppress(Unclear):
                if len(set(members) - {anchor}) > 1:
                    anchors_of[self.facts.reached(relation, anchor, members)[0]].append(anchor)
        answers = [index for index in anchors_of if index not in but]
        require(len(answers) >= fewest)
        wanted = self.any_of(answers)
        return wanted, self.name(self.any_of(anchors_of[wanted]))

    def by_rank(self, relation: str, place: int, description: Description) -> Phrase:
        """As in "the second cylinder from the left". It may select nothing."""
        noun = self.phraser.noun(description)
        call = self.described(description).into("rank", relation, str(place))
        found = tuple(self.step(call).output)
        if place == 1 and relation in ("left", "right"):
            return Phrase(call.into("unique"), f"the {relation}most {noun}", found)
        return Phrase(call.into("unique"), f"the {ORDINALS[place - 1]} {noun} from the {_FROM[relation]}", found)

    def edit(self, subject: Phrase, attribute: str | None) -> Phrase:
        """A change of that attribute to a value that none of the objects has, or without one their removal."""
        if attribute is None:
            return Phrase(subject.call.into(Remove.name), self.command(subject.text, None), subject.objects)
        held = {self.facts.attributes[index][attribute] for index in subject.objects}
        value = self.any_of([value for value in self.domain.attributes[attribute].values if value not in held])
        call = subject.call.into(f"{Change.name}_{attribute}", value)
        return Phrase(call, self.command(subject.text, value, subject.named), subject.objects)

    def any_edit(self, subject: Phrase, purpose: str) -> Phrase:
        """Two in five are removals, and colour is changed as often as all else."""
        others = [name for name in self.domain.attributes if name != "color"]
        attribute = self.turn(f"{purpose} edit", [None] * 4 + ["color"] * 3 + ["other"] * 3)
        return self.edit(subject, self.any_of(others) if attribute == "other" else attribute)

    def command(self, it: str, value: str | None, named: bool = True) -> str:
        """A value stands bare only after a name: "paint every cube but the largest blue" has two readings."""
        if value is None:
            return f"{self.verb(Remove.name)} {it}"
        attribute = self.domain.attribute_of[value]
        if attribute == self.domain.noun_attribute:
            return f"{self.verb(Change.name, 'turn')} {it} into a {self.phraser.word(value)}"
        if named and self.rng.random() < 0.7:
            return f"{self.rng.choice(['make', 'paint']) if attribute == 'color' else 'make'} {it} {value}"
        word = self.domain.attributes[attribute].words[0]
        return f"change its {word} to {value}" if it == "it" else f"change the {word} of {it} to {value}"

    def addition(self, attributes: Mapping[str, str], relation: str, anchor: str) -> str:
        new = indefinite(self.phraser.noun(tuple(attributes.values())))
        return f"{self.verb(Add.name)} {new} {destination(relation, self.domain)} {anchor}"

    def verb(self, operation: str, group: str | None = None) -> str:
        return self.rng.choice(self.domain.verbs[operation][group or operation])

    @cached_property
    def _members(self) -> dict[Description, list[int]]:
        return {d: self.facts.matching(d) for d in self._finder.shared_descriptions() if len(d) <= 2}

    @cached_property
    def _finder(self) -> ChainFinder:
        return ChainFinder(self.facts)


def sentences(*clauses: str) -> str:
    return " ".join(f"{clause[0].upper()}{clause[1:]}." for clause in clauses)
