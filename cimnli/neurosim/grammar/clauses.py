"""What a tree of clauses asks for, as the call of its last edit."""

from dataclasses import replace

from lark import Tree

from cimnli.datasets.calls import SCENE, Call
from cimnli.datasets.domain import Domain
from cimnli.datasets.operations.swap import PLACES
from cimnli.datasets.outcome import ANYWHERE, BETWEEN
from cimnli.neurosim.grammar.phrases import (
    Objects,
    Phrases,
    Senseless,
    attributes_in,
    subtrees,
    union,
    values_in,
    words,
)

Values = dict[str, str | Call]  # by attribute: a stated value, or a query for one

_HEADINGS = {"left": "left", "right": "right", "forward": "front", "down": "front", "near": "front"}
_GROWING = ("larger", "enlarge", "increase", "up")
_COMPARISONS = {"more": "greater_than", "outnumber": "greater_than", "fewer": "less_than", "many": "equal_integer"}
_ARTICLES = ("a", "another", "one", "new", *"2345678")
_MOST_NEW = 8


class Clauses:
    """For one tree. With `in_turn`, a clause looks for its objects in what the earlier ones have left."""

    def __init__(self, domain: Domain, *, in_turn: bool) -> None:
        self.domain = domain
        self.ordered = False  # whether the text itself puts its edits in an order
        self._in_turn = in_turn
        self._phrases = Phrases(domain)
        self._edit: Call | None = None  # the last so far
        self._there: str | None = None  # the part of the picture that a remark has named

    def read(self, tree: Tree) -> Call:
        for clause in subtrees(tree):
            self._clause(clause)
        if subtrees(tree, "topic") and not self._phrases.referred_back:
            raise Senseless
        if not self._edit:
            raise Senseless("The instruction asks for no edit. Say what to add, remove, change, move or swap.", True)
        return self._edit

    def _clause(self, tree: Tree) -> None:
        """Those that only set the stage for an edit are handled here."""
        match tree.data:
            case "link":
                self.ordered |= bool({".", "then", "after"} & {*words(tree)})
            case "introduction" | "topic" | "remark":
                self._there = next((self._phrases.part(part) for part in subtrees(tree, "part")), self._there)
                for named in subtrees(tree, "group"):
                    self._phrases.topic = replace(self._phrases.group(named), indefinite=False)
            case "choice":
                self._phrases.topic = self._phrases.choice = self._phrases.group(subtrees(tree)[0])
            case "keep_clause" if subtrees(tree, "np") and not self._phrases.topic:
                self._phrases.topic = self._phrases.np(subtrees(tree, "np")[0])
            case "keep_clause" | "refusal":
                pass
            case "conditional" | "trailing_conditional":
                self._conditional(tree)
            case _:
                self._request(tree)

    def _request(self, tree: Tree) -> None:
        match tree.data:
            case "removal":
                just_removed = self._edit and self._edit.function == "remove" and self._phrases.topic
                names_objects = any(tree.find_data("head"))
                if names_objects or not just_removed:  # "no more cubes, take them out" asks only once
                    self._then(self._subject(tree), "remove")
            case "dropping":
                if (subject := self._subject(tree)).indefinite:
                    raise Senseless  # "drop a ball behind the cube" asks for a new one
                self._then(subject, "remove")
            case "keeping_only":
                among = self._phrases.choice.selected if self._phrases.choice else self._phrases.scene
                self._then(Objects(among.into("except", self._subject(tree).selected), True), "remove")
            case "change":
                self._change(self._subject(tree), tree, _aspect(tree))
            case "resizing":
                self._then(self._subject(tree), *self._resized(tree))
            case "addition":
                self._addition(tree)
            case "bare_addition":  # "a red ball, please". After another edit it is rather a part of that.
                novelties = list(tree.find_data("novelty"))
                if self._edit or not all(words(each)[0] in _ARTICLES and values_in(each) for each in novelties):
                    raise Senseless
                self._addition(tree)
            case "duplication":
                self._phrases.topic = self._phrases.np(subtrees(tree, "np")[0])
                model = self._phrases.topic.one
                self._add({name: model.into(f"query_{name}") for name in self.domain.attributes}, tree)
            case "move":
                self._move(self._subject(tree), tree)
            case "swap":
                self._swap([self._phrases.group(each) for each in _named(tree)], tree)
            case _:
                self._statement(tree)

    def _statement(self, tree: Tree) -> None:
        subject = self._subject(tree)
        if subject.indefinite and not subject.count:
            raise Senseless  # "a ball behind the cube" asks for a new one
        predicate = subtrees(tree)[-1]
        match predicate.data:
            case "vanishing":
                self._then(subject, "remove")
            case "relocating":
                self._move(subject, predicate)
            case "trading":
                self._swap([subject, *map(self._phrases.np, subtrees(predicate, "np"))], predicate)
            case "growing":
                self._then(subject, *self._resized(predicate))
            case _:
                self._change(subject, predicate if predicate.data == "becoming" else tree, _aspect(tree))

    def _subject(self, tree: Tree) -> Objects:
        [named] = subtrees(tree, "group", "aspect")
        found = self._phrases.owner(named) if named.data == "aspect" else self._phrases.group(named)
        self._phrases.topic = found
        return found

    def _then(self, subject: Objects, function: str, *further: Call | str) -> None:
        """Makes the edit, after any earlier one."""
        selected = subject.selected
        if self._edit and (after := self._edit.into("after")) not in selected.parts():
            selected = (
                after.into("intersect", selected).into("some", "1").into("union", after.into("intersect", selected))
            )
        self._made(selected.into(function, *further))

    def _made(self, edit: Call) -> None:
        self._edit = edit
        self._phrases.scene = edit.into("after") if self._in_turn else SCENE

    def _change(self, subject: Objects, tree: Tree, aspect: list[str]) -> None:
        values: Values = {}
        for look in [each for looks in subtrees(tree, "looks") for each in subtrees(looks)] or subtrees(
            tree, "values", "borrowed", "sized"
        ):
            found = self._look(look, aspect or [name for verb in subtrees(tree, "verb") for name in words(verb)])
            if values.keys() & found.keys():
                raise Senseless("The instruction gives one attribute two values. Give one.")
            values |= found
        if aspect and not set(aspect) <= values.keys():
            raise Senseless(
                f"The new value is no {aspect[0]}. Choose from {', '.join(self.domain.attributes[aspect[0]].values)}.",
                True,
            )
        for name, value in values.items():
            self._then(subject, f"change_{name}", value)

    def _look(self, tree: Tree, aspect: list[str]) -> Values:
        if tree.data == "values":
            return {self.domain.attribute_of[value]: value for value in self._phrases.ordered(values_in(tree))}
        if tree.data == "sized":
            function, value = self._resized(tree)
            return {function.partition("_")[2]: value}
        named = attributes_in(tree) + [
            self.domain.attribute_of[v] for each in subtrees(tree, "size_word") for v in values_in(each)
        ]
        donors = self._phrases.owner(tree)
        if donors.plural and (sizes := subtrees(tree, "size_word")):  # "as small as the others"
            return {named[0]: values_in(sizes[0])[0]}
        donor = donors.one
        return {name: donor.into(f"query_{name}") for name in named or aspect or self.domain.attributes}

    def _resized(self, tree: Tree) -> tuple[str, str]:
        """The change to the largest value or to the smallest."""
        scales = {
            value: scale for value in self.domain.concepts if (scale := self.domain.value(value).look.get("scale"))
        }
        if not scales:
            raise Senseless("These objects have no size that could change.", True)
        value = (max if set(_GROWING) & {*words(tree)} else min)(scales, key=scales.__getitem__)
        if set(_aspect(tree)) - {self.domain.attribute_of[value]} or set(words(tree, "ADJECTIVE")) - {value}:
            raise Senseless
        return f"change_{self.domain.attribute_of[value]}", value

    def _addition(self, tree: Tree) -> None:
        placed = [each for novelties in subtrees(tree, "novelties") for each in subtrees(novelties)] or [tree]
        for each in placed:
            [novelty] = subtrees(each, "novelty")
            values: Values = {self.domain.attribute_of[v]: v for v in self._phrases.ordered(values_in(novelty))}
            for borrowed in subtrees(novelty, "borrowed"):
                values = self._look(borrowed, []) | values
                self._phrases.topic = self._phrases.owner(borrowed)
            count = int(next(iter(words(novelty, "NUMBER")), 1))
            if (count == 1 and (words(novelty, "NOUNS") or words(novelty, "THINGS"))) or count > _MOST_NEW:
                raise Senseless(f'Say how many to add, from one to {_MOST_NEW}, as in "add two cubes".')
            self._phrases.last = Objects(SCENE, nouns=(*words(novelty, "NOUN"), *words(novelty, "NOUNS")))
            self._add(values, each, count)

    def _add(self, values: Values, tree: Tree, count: int = 1) -> None:
        before = self._edit.into("after") if self._edit else SCENE
        relation, anchors = self._destination(tree)
        ordered = [values[name] for name in self.domain.attributes if name in values]
        stated = self.domain.is_complete(values) and all(isinstance(value, str) for value in ordered)
        # The paper's `add` needs every attribute, one anchor and a direction. `put` may leave any of them open.
        function = "add" if stated and anchors and not anchors.plural and relation in self.domain.relations else "put"
        for _ in range(count):
            self._then(anchors or Objects(self._phrases.scene, True), function, relation, *ordered)
        assert self._edit
        self._phrases.topic = Objects(self._edit.into("after").into("except", before), count > 1)

    def _move(self, subject: Objects, tree: Tree) -> None:
        if subject.indefinite and not subject.count:
            raise Senseless  # "put a ball behind the cube" asks for a new one
        if headings := subtrees(tree, "heading"):
            self._then(subject, "move", next((_HEADINGS[w] for w in words(headings[0]) if w in _HEADINGS), "behind"))
            return
        if any(" ".join(place.scan_values(bool)) in ("to the left", "to the right") for place in _places(tree)):
            raise Senseless  # that is a heading, and no part of the picture
        relation, anchors = self._destination(tree)
        self._then(subject, "move", relation, *([anchors.selected] if anchors else []))

    def _destination(self, tree: Tree) -> tuple[str, Objects | None]:
        places = _places(tree)
        if not places:
            return ANYWHERE, None
        if places[0].data == "there":
            if not self._there:
                raise Senseless('"There" refers to nothing here. Name the place.')
            return self._there, None
        if places[0].data == "among":
            return BETWEEN, self._phrases.group(subtrees(places[0])[0])
        return (
            self._phrases.relation(places[0]) if places[0].data == "beside" else (self._phrases.part(places[0]), None)
        )

    def _swap(self, named: list[Objects], tree: Tree) -> None:
        for restated in subtrees(tree, "restated"):  # "put A where B is, and B where A is"
            pairs = zip(subtrees(restated)[::-1], subtrees(tree, "np"), strict=True)
            if not all({*again.scan_values(bool)} <= {*first.scan_values(bool)} for again, first in pairs):
                raise Senseless
        named = named or [self._phrases.pronoun()]
        kinds = {words(each)[0] for each in subtrees(tree, "swapped")} or {PLACES}
        if len(kinds) > 1 or any(each.indefinite for each in named) or not (len(named) == 2 or named[0].plural):
            raise Senseless
        self._then(Objects(union(each.selected for each in named), True), f"swap_{kinds.pop()}")

    def _conditional(self, tree: Tree) -> None:
        [test] = subtrees(tree, "existence", "comparison", "predication")
        actions = [subtrees(each) for each in subtrees(tree, "actions")]
        trailing = tree.data == "trailing_conditional"
        if trailing:
            actions.insert(0, subtrees(tree)[:1])
            for subject in subtrees(actions[0][0], "group"):  # "remove the cube if it is red"
                self._phrases.topic = self._phrases.group(subject)
        condition = self._condition(test)
        start, scene = self._edit, self._phrases.scene
        branches = []
        for clauses in [*actions, []][:2]:
            self._edit, self._phrases.scene = start, scene
            for clause in clauses:
                self._clause(clause)
            branches.append(self._edit or SCENE.into("keep"))
        unless = words(subtrees(tree, "if_word")[0]) == ["unless"]
        self._made(condition.into("if", *(branches[::-1] if unless else branches)))

    def _condition(self, tree: Tree) -> Call:
        said = words(tree)
        if tree.data == "comparison":
            first, second = (self._phrases.np(each).call.into("count") for each in subtrees(tree, "np"))
            return first.into(next(_COMPARISONS[word] for word in said if word in _COMPARISONS), second)
        if tree.data == "existence":
            found = self._phrases.np(subtrees(tree, "np")[0])
            self._phrases.topic = replace(found, indefinite=False, count=None)
            holds = _bounded(found, [word for bound in subtrees(tree, "bound") for word in words(bound)])
            return holds.into("not") if {"no", "not"} & {*said} else holds
        subject, *_, quality = subtrees(tree)
        found = self._phrases.topic = replace(self._phrases.group(subject), indefinite=False)
        if quality.data == "sameness":
            holds = found.selected.into("alike", *attributes_in(quality))
        else:
            members = self._phrases.scene.into("intersect", found.selected)
            holds = members.into("except", self._phrases.restricted(members, quality)).into("exist").into("not")
        return holds.into("not") if subtrees(tree, "negation") else holds


def _bounded(found: Objects, bound: list[str]) -> Call:
    count = found.call.into("count")
    number = Call("number", values=(str(found.count or 1),))
    if not bound and not found.count:
        return found.call.into("exist")
    if {"least", "most"} & {*bound}:
        return count.into("less_than" if "least" in bound else "greater_than", number).into("not")
    return count.into(_COMPARISONS.get(bound[0], "equal_integer") if bound else "equal_integer", number)


def _places(tree: Tree) -> list[Tree]:
    return [place for location in subtrees(tree, "location") for place in subtrees(location)]


def _aspect(tree: Tree) -> list[str]:
    return [name for aspect in subtrees(tree, "aspect") for name in attributes_in(aspect)]


def _named(tree: Tree) -> list[Tree]:
    return [
        inner
        for each in subtrees(tree, "np", "group", "possessor")
        for inner in (subtrees(each) if each.data == "possessor" else [each])
    ]
