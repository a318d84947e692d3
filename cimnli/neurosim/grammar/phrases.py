"""What a noun phrase selects, as a call."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import reduce

from lark import Token, Tree

from cimnli.datasets.calls import SCENE, Call
from cimnli.datasets.domain import NEAREST, SAME, Domain
from cimnli.datasets.facts import FARTHEST
from cimnli.datasets.outcome import BETWEEN, NEAR
from cimnli.datasets.programs import Description

Narrowing = Callable[[Call], Call]

_SIDES = {"left": "left", "right": "right", "front": "front", "back": "behind", "bottom": "front", "top": "behind"}
_ENDS = {"leftmost": "left", "rightmost": "right", "frontmost": "front", "backmost": "back"}
_ALIASES = {"above": "behind", "below": "front", "near": NEAR}
_SIZES = {"largest": "largest", "larger": "largest", "smallest": "smallest", "smaller": "smallest"}
_DISTANCES = {"nearest": NEAREST, "forward": NEAREST, "farthest": FARTHEST, "farther": FARTHEST}


class Senseless(Exception):
    """This tree means nothing. Among several such, the reason that is `sure` is the one to show."""

    def __init__(self, reason: str = "The instruction fits no edit. Word it more plainly.", sure: bool = False) -> None:
        self.reason = reason
        self.sure = sure


@dataclass(frozen=True)
class Objects:
    call: Call  # a set
    plural: bool = False
    nouns: Description = ()  # what a later "one" stands for
    indefinite: bool = False  # "a cube": any will do
    count: int | None = None  # as stated

    @property
    def selected(self) -> Call:
        """As an edit takes them."""
        if self.indefinite:
            return self.call.into("some", str(self.count or 1))
        if self.count:
            return self.call.into("exactly", str(self.count))
        return self.call if self.plural else self.call.into("unique")

    @property
    def one(self) -> Call:
        if self.plural:
            raise Senseless("A relation needs one object to start from. Name just one.")
        return self.call.into("unique")


def words(tree: Tree, kind: str | None = None) -> list[str]:
    """Its own tokens' meanings, or those of one kind."""
    return [str(child) for child in tree.children if isinstance(child, Token) and kind in (None, child.type)]


def subtrees(tree: Tree, *rules: str) -> list[Tree]:
    return [child for child in tree.children if isinstance(child, Tree) and (not rules or child.data in rules)]


def values_in(tree: Tree) -> list[str]:
    """The attribute values that it states. An adjective may stand for several, as "gold" does."""
    kinds = ("ADJECTIVE", "NOUN", "NOUNS", "VERB", "POSTURE")
    return [value for child in tree.children if getattr(child, "type", "") in kinds for value in str(child).split()]


def union(calls: Iterable[Call]) -> Call:
    return reduce(lambda first, second: first.into("union", second), calls)


def picture_part(names: list[str]) -> str:
    """One of `PARTS`."""
    names = [_ENDS.get(name, name) for name in names]
    row = next(
        (row for row, said in (("top", {"top", "back"}), ("bottom", {"bottom", "front"})) if said & {*names}), ""
    )
    column = next((name for name in names if name in ("left", "right")), "")
    return f"{row} {column}" if row and column else row or (f"{column} side" if column else "middle")


class Phrases:
    """It keeps what pronouns refer to, and the scene in which objects are looked for."""

    def __init__(self, domain: Domain) -> None:
        self.domain = domain
        self.scene = SCENE
        self.topic: Objects | None = None  # "it" and "them"
        self.last: Objects | None = None  # "the other", "the red one"
        self.choice: Objects | None = None  # "of the two cubes, ..."
        self.referred_back = False

    def group(self, tree: Tree, within: Objects | None = None) -> Objects:
        """`within` are the objects from which these are an exception."""
        if tree.data == "np":
            return self.np(tree, within)
        if shared := subtrees(tree, "shared_noun"):
            first, second, noun = (str(token).split() for token in shared[0].children if token)
            found = [self.scene.filtered(self.ordered([*each, *noun]), self.domain) for each in (first, second)]
            return Objects(union(call.into("some", "1").into("union", call) for call in found), plural=True)
        phrases = subtrees(tree)
        if phrases[0].data == "both_ends":  # "the leftmost and the rightmost cubes"
            *ends, head = subtrees(phrases[0])
            word = next(child for child in head.children if isinstance(child, Token))
            singular = Tree("head", [word.update(type=word.type.removesuffix("S"))])
            phrases = [Tree("np", [end, singular]) for end in ends]
        members = [self.np(each, within) for each in phrases]
        return members[0] if len(members) == 1 else Objects(union(each.selected for each in members), plural=True)

    def np(self, tree: Tree, within: Objects | None = None) -> Objects:
        if not subtrees(tree):
            return self.pronoun()
        within = within or self.choice
        found = _quantified(tree)
        earlier = within or self.last
        stands_in = _head(tree) in ("", "one", "ones", "others") or _head(tree).isdigit()  # for an earlier noun
        nouns = (earlier.nouns if earlier else ()) if stands_in else tuple(values_in(subtrees(tree, "head")[0]))

        stated = [value for each in subtrees(tree, "adjective") if len(each.children) == 1 for value in values_in(each)]
        start = within.call if within and stands_in else self.scene
        call = self._narrowed(tree, start, self.ordered([*stated, *nouns]), found.plural)
        # "The other cube of the same color as X" leaves out X, and not the topic.
        alike = any(part.function.startswith(SAME) for part in call.parts()[-len(stated) - len(nouns) - 1 :])
        other = subtrees(tree, "other") or "other" in _determiner(tree) or _head(tree) == "others"
        if other and self.topic and not (alike or subtrees(tree, "alike")):
            call = call.into("except", self.topic.selected)
        found = replace(found, call=call, nouns=nouns)

        if extreme := self._extreme(tree, found.plural and not found.count):
            ranked = self._ranked(call, extreme, self._place(tree), found.count or 1)
            found = replace(found, call=ranked, count=None, indefinite=False)
        for exception in subtrees(tree, "exception"):
            if not found.plural:
                raise Senseless
            spared = self.group(subtrees(exception)[0], found).selected
            found = replace(found, call=found.call.into("except", spared), count=None)
        self.last = found
        return found

    def pronoun(self) -> Objects:
        if not self.topic:
            raise Senseless('"It" refers to nothing here. Name the object.', sure=True)
        self.referred_back = True
        if self.scene == SCENE:
            return self.topic
        return Objects(self.scene.into("intersect", self.topic.selected), self.topic.plural, self.topic.nouns)

    def possessor(self, tree: Tree) -> Objects:
        return self.np(subtrees(tree)[0]) if subtrees(tree) else self.pronoun()

    def owner(self, tree: Tree) -> Objects:
        """The one object or group that it names, in either form."""
        [named] = subtrees(tree, "np", "group", "possessor")
        return self.possessor(named) if named.data == "possessor" else self.group(named)

    def ordered(self, values: Iterable[str]) -> Description:
        unique = sorted(set(values), key=self.domain.concepts.index)
        attributes = [self.domain.attribute_of[value] for value in unique]
        if len(set(attributes)) < len(attributes):
            raise Senseless(f"No object is {' and '.join(unique)} at once. Give one value of each attribute.")
        return tuple(unique)

    def relation(self, tree: Tree) -> tuple[str, Objects]:
        """Of a `beside`."""
        said = words(tree)
        anchor = self.owner(tree) if subtrees(tree) else self.pronoun()
        relation = next((word for word in said if word in self.domain.relations), None) or _ALIASES[said[0]]
        return relation, anchor

    def restricted(self, call: Call, tree: Tree, plural: bool = True) -> Call:
        """Those of the objects that have this property."""
        match tree.data:
            case "beside":
                relation, anchor = self.relation(tree)
                if relation == NEAR:
                    return call.into("related", anchor.one, NEAR) if plural else call.into(NEAREST, anchor.one)
                found = call.into("related", anchor.one, relation)
                if not words(tree, "CLOSE_DIRECTION"):
                    return found
                if plural:
                    raise Senseless(
                        "It is not plain how close they must be. Name them, or give only the direction.", True
                    )
                return found.into(NEAREST, anchor.one)
            case "alike":
                anchor_call = self.owner(tree).one
                return reduce(
                    lambda c, name: c.into("intersect", anchor_call.into(SAME + name)), attributes_in(tree), call
                )
            case "among":
                return call.into(BETWEEN, self.group(subtrees(tree)[0]).selected)
            case "by_size":
                return call.into(words(tree)[0], self.owner(tree).one)
            case "region":
                return call.into("within", self.part(tree))
            case "negated" | "negated_property":
                inner = subtrees(tree)
                return call.into(
                    "except", self.restricted(call, inner[0]) if inner else self._with(call, values_in(tree))
                )
            case "quality" | "material" | "adjective" if values_in(tree):
                return self._with(call, values_in(tree))
        extreme = self._extreme(Tree("np", [tree]), False)
        if not extreme:
            raise Senseless
        return call.into("intersect", self._ranked(self.scene, extreme, self._place(Tree("np", [tree])), 1))

    def part(self, tree: Tree) -> str:
        return picture_part([*words(tree), *(word for each in subtrees(tree) for word in words(each))])

    def _with(self, call: Call, values: list[str]) -> Call:
        """Two values of one attribute are alternatives."""
        for name in self.domain.attributes:
            if options := [value for value in values if self.domain.attribute_of[value] == name]:
                call = union(call.filtered((value,), self.domain) for value in options)
        return call

    def _narrowed(self, tree: Tree, start: Call, description: Description, plural: bool) -> Call:
        """A first relation comes before the filters, as it does in the dataset's own programs."""
        parts = [each for each in subtrees(tree) if not _is_ranking(each, plural)]
        parts = [
            each
            for each in parts
            if each.data not in ("determiner", "head", "exception", "other", "adjective")
            or len(values_in(each)) > 1 == len(each.children) - 1
        ]
        if parts and start == self.scene and parts[0].data == "beside" and words(parts[0], "DIRECTION"):
            relation, anchor = self.relation(parts.pop(0))
            start = anchor.one.into("relate", relation)
        elif parts and start == self.scene and parts[0].data == "alike" and len(attributes_in(parts[0])) == 1:
            start = self.owner(parts[0]).one.into(SAME + attributes_in(parts.pop(0))[0])
        call = start.filtered(description, self.domain)
        negated = False
        for part in parts:
            if part.data != "negation":
                found = self.restricted(call, part, plural)
                call = call.into("except", found) if negated else found
            negated = part.data == "negation"
        return call

    def _extreme(self, tree: Tree, plural: bool) -> Narrowing | str | None:
        """What picks the first of a line-up: a narrowing, or the direction from which they are counted."""
        ranking = [each for each in subtrees(tree) if _is_ranking(each, plural) and each.data != "ordinal"]
        ranking = [inner for each in ranking for inner in (subtrees(each, "superlative", "origin") or [each])]
        references = [self.np(subtrees(each)[0]).one for each in ranking if each.data == "reference"]
        ranking = [each for each in ranking if each.data != "reference"]
        if not ranking and not references and not subtrees(tree, "ordinal"):
            return None
        if len(ranking) != 1 or len(references) > 1:
            raise Senseless('Say from which side to count, as in "the second cube from the left".')
        [rule] = ranking
        said = words(rule)
        if rule.data == "by_distance" and said[0] == "near":
            return "front"
        if distance := next((_DISTANCES[w] for w in said if w in _DISTANCES and rule.data != "region"), None):
            anchors = references + [self.np(each).one for each in subtrees(rule, "np")]
            if len(anchors) > 1:
                raise Senseless
            if anchors:
                return lambda call: call.into(distance, anchors[0])
            return "front" if distance == NEAREST else "behind"  # from the camera
        if references or said == ["last"]:
            raise Senseless
        if said[0] in _SIZES:
            return lambda call: call.into(_SIZES[said[0]])
        if said == ["middle"] and rule.data == "superlative":  # of a row, which may stand anywhere in the picture
            return lambda call: call.into(
                "except", union(call.into("rank", end, "1") for end in ("left", "right"))
            ).into("toward", "middle")
        part = self.part(rule)
        if side := _SIDES.get(part.removesuffix(" side")):
            return side
        return lambda call: call.into("toward", part)

    def _place(self, tree: Tree) -> int:
        ordinals = [
            *subtrees(tree, "ordinal"),
            *(o for each in subtrees(tree, "counted") for o in subtrees(each, "ordinal")),
        ]
        return int(words(ordinals[0])[0]) if ordinals else 1

    def _ranked(self, call: Call, extreme: Narrowing | str, place: int, count: int) -> Call:
        """So many, from that place on."""
        if isinstance(extreme, str):
            return union(call.into("rank", extreme, str(k)) for k in range(place, place + count))
        picked = []
        for _ in range(place + count - 1):
            picked.append(extreme(call))
            call = call.into("except", picked[-1])
        return union(picked[place - 1 :]) if count == 1 else union(picked[place - 1 :]).into("exactly", str(count))


def _head(phrase: Tree) -> str:
    """The meaning of its head word, or "" if it has none."""
    return next((str(head.children[0]) or "thing" for head in subtrees(phrase, "head")), "")


def _determiner(phrase: Tree) -> list[str]:
    return [word for each in subtrees(phrase, "determiner") for word in words(each)]


def _quantified(phrase: Tree) -> Objects:
    """How many objects a noun phrase speaks of, and whether any will do. Which ones is left open."""
    determiner, head = _determiner(phrase), _head(phrase)
    numbers = [int(word) for word in (*determiner, head) if word.isdigit()]
    count = 2 if "both" in determiner else None if "one" in determiner else next(iter(numbers), None)

    kind = next((getattr(each.children[0], "type", "") for each in subtrees(phrase, "head")), "")
    plural = kind in ("NOUNS", "THINGS") or head in ("ones", "others", "everything", "all")
    if head == "all" and any(words(each, "CLOSE_DIRECTION") for each in subtrees(phrase, "beside")):
        plural = False  # "whatever is right behind it"
    if "one" in determiner or "of" in words(phrase):  # "one of the cubes", "the larger of the cubes"
        plural = False

    partitive = "of" in determiner and not {"both", "all"} & {*determiner}
    first = next(iter(determiner), "")
    indefinite = partitive or first in ("a", "another", "one") or first.isdigit()
    return Objects(SCENE, plural or bool(count) or "all" in determiner, (), indefinite, count)


def attributes_in(tree: Tree) -> list[str]:
    return [name for each in subtrees(tree, "attributes") for name in words(each)]


def _is_ranking(tree: Tree, plural: bool) -> bool:
    """ "The cube on the left" is the leftmost, where "the cubes on the left" are all in that half."""
    if tree.data == "quality":
        return bool(subtrees(tree, "superlative"))
    if tree.data == "region":
        return not plural or bool({"nearest", "farthest", *_ENDS} & {*words(tree)})
    return tree.data in ("superlative", "ordinal", "reference", "origin", "counted", "by_distance")
