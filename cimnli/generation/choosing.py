"""From what a preset says of a split to its `Choices`. What no scene could meet is refused."""

import re
from collections.abc import Sequence
from functools import partial
from itertools import product

from cimnli.datasets.choices import ANYTHING, Choices
from cimnli.datasets.domain import CLEVR, Domain, is_hard, shared_attribute
from cimnli.datasets.operations import OPERATIONS
from cimnli.datasets.programs import Description
from cimnli.datasets.scenes import Size
from cimnli.datasets.storage.manifest import SplitEntry
from cimnli.errors import CimnliError, chosen_names, unknown_name
from cimnli.generation.edits import MAX_HOPS
from cimnli.generation.layout import CROWDED, crowded_values
from cimnli.generation.planning import sample_family
from cimnli.generation.reasoning.family import sample_reasoning_family
from cimnli.generation.reasoning.view import FEWEST_OBJECTS, MOST_OBJECTS
from cimnli.generation.request import Request, SplitRequest
from cimnli.generation.streams import Streams

_REASONING_OBJECTS = (5, 8)
_LONGEST_CHAINS_OBJECTS = 7
_TRIAL_SCENES = 3
_TRIAL_LAYOUTS = 200


def entry_for(domain: Domain, request: Request, name: str) -> SplitEntry:
    split = request.splits[name]
    try:
        choices = _choices(domain, split)
        entry = SplitEntry(
            objects=_reasoning_objects(domain, split) if request.reasoning else _object_range(domain, split, choices),
            question_scenes=split.question_scenes,
            hard=split.hard,
            choices=choices,
            reasoning=request.reasoning,
        )
        if choices != ANYTHING:
            _try_out(domain, entry, request.size)
    except CimnliError as error:
        raise CimnliError(f"splits.{name}: {error}") from None
    return entry


def _try_out(domain: Domain, entry: SplitEntry, size: Size) -> None:
    """Plans scenes with few tries, so that a choice that is too rare fails now and not after hours of rendering."""
    sample = sample_reasoning_family if entry.reasoning else partial(sample_family, hard=entry.hard)
    for objects in [entry.objects] if entry.reasoning else dict.fromkeys((count, count) for count in entry.objects):
        for index in range(_TRIAL_SCENES):
            sample(domain, Streams(0, "trial", index), objects, size, choices=entry.choices, layouts=_TRIAL_LAYOUTS)


def _reasoning_objects(domain: Domain, split: SplitRequest) -> tuple[int, int]:
    if domain.name != CLEVR:
        raise CimnliError(f"the reasoning kinds are written for clevr, not for {domain.name}.")
    if split.hard or split.operations or split.hops or split.relations:
        raise CimnliError("a reasoning split has every kind of instruction. Of the choices, it takes only held_out.")
    fewest, most = _stated_objects(domain, split) or _REASONING_OBJECTS
    if fewest < FEWEST_OBJECTS or not _LONGEST_CHAINS_OBJECTS <= most <= MOST_OBJECTS:
        raise CimnliError(
            f"a reasoning split has {FEWEST_OBJECTS} to {MOST_OBJECTS} objects, and its longest chains need "
            f"{_LONGEST_CHAINS_OBJECTS}. Give a range such as 5-8."
        )
    return fewest, most


def _choices(domain: Domain, split: SplitRequest) -> Choices:
    relations = chosen_names("relation", split.relations, list(domain.all_relations)) if split.relations else []
    if not split.hard and (hard := next(filter(is_hard, relations), None)):
        raise CimnliError(f"{hard} is one of the hard relations. Set hard = true.")
    if split.hard and relations and not any(map(is_hard, relations)):
        raise CimnliError(f"a hard split's chains need one of {', '.join(domain.hard_relations)} among its relations.")

    choices = Choices(
        operations=tuple(_operations(domain, split)),
        hops=tuple(sorted(set(split.hops))),
        relations=tuple(relations),
        held_out=tuple(sorted({_description(domain, text) for text in split.held_out})),
    )
    _require_objects(domain, choices, crowded=(_stated_objects(domain, split) or domain.objects["usual"])[1] >= CROWDED)
    first, *further = choices.hard_relations_in(domain)
    if shared_attribute(first) and not further and _shortest_chain(domain, choices, split.hard) > 1:
        raise CimnliError(f"two hops of {first} in a row are one hop. Allow a second hard relation.")
    return choices


def _stated_objects(domain: Domain, split: SplitRequest) -> tuple[int, int] | None:
    return domain.objects[split.objects] if isinstance(split.objects, str) else split.objects


def _object_range(domain: Domain, split: SplitRequest, choices: Choices) -> tuple[int, int]:
    """A split that doesn't state its objects gets as many as its chains need."""
    fewest, most = _stated_objects(domain, split) or domain.objects["usual"]
    needed = _shortest_chain(domain, choices, split.hard) + 1 + split.hard if choices.hops else 0
    if split.objects is None:
        return max(fewest, needed + 1), max(most, needed + 1)
    if fewest < needed:
        raise CimnliError(f"its hops need scenes of at least {needed} objects, not {fewest}. Raise its objects.")
    return fewest, most


def _operations(domain: Domain, split: SplitRequest) -> Sequence[str]:
    """Those that it names, or else those that its hop counts allow."""

    def fewest_hops(operation: str) -> int:
        return OPERATIONS[operation].own_hops + split.hard

    named = chosen_names("operation", split.operations, list(domain.verbs)) if split.operations else []
    if not split.hops:
        return named
    possible = [name for name in named or domain.verbs if fewest_hops(name) <= max(split.hops)]
    impossible = [name for name in named if name not in possible]
    easiest = min(named or domain.verbs, key=fewest_hops)
    if impossible or min(split.hops) < fewest_hops(easiest):
        name = next(iter(impossible), easiest)
        raise CimnliError(f"every {name} there has {fewest_hops(name)} or more hops. Choose other hops or operations.")
    return possible


def _shortest_chain(domain: Domain, choices: Choices, hard: bool) -> int:
    """The length that every scene must allow, since each operation needs some chain."""
    usual = range(hard, MAX_HOPS + 1)
    return max(min(choices.chain_lengths(OPERATIONS[name].own_hops, usual)) for name in choices.operations_in(domain))


def _description(domain: Domain, text: str) -> Description:
    """From words such as "Red balls"."""
    named = {word: concept for concept in domain.concepts for word in domain.value(concept).spellings}
    named |= dict.fromkeys(domain.nouns, "")
    concepts = {form.replace("-", " "): c for word, c in named.items() for form in (word, domain.plural(word))}
    longest_first = "|".join(sorted(concepts, key=len, reverse=True))
    values = set()
    for word in re.findall(rf"\b(?:{longest_first})\b|\w+", " ".join(re.findall(r"\w+", text.lower()))):
        if word not in concepts:
            raise unknown_name("attribute value", word, domain.concepts)
        values |= {concepts[word]} - {""}
    if not values or len({domain.attribute_of[value] for value in values}) < len(values):
        raise CimnliError(f'{text!r} describes no single kind of object. Give a list, as in ["red cube", "blue cube"].')
    return tuple(sorted(values, key=domain.concepts.index))


def _require_objects(domain: Domain, choices: Choices, crowded: bool) -> None:
    values = [crowded_values(each) if crowded else list(each.values) for each in domain.attributes.values()]
    every_kind = (domain.proper(dict(zip(domain.attributes, kind, strict=True))) for kind in product(*values))
    kinds = len({tuple(kind.values()) for kind in every_kind if choices.allows(kind)})
    if kinds < 2:
        where = f" that a scene of {CROWDED} or more may hold" * crowded
        raise CimnliError(f"held_out leaves {kinds} kinds of object{where}, so none could be named. Hold out fewer.")
