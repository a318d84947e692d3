"""What people say around a request: a remark before it, and a reason after it. Neither need be understood."""

from itertools import dropwhile, takewhile

from cimnli.neurosim.grammar.lexicon import Word

_PAUSES = (",", ".")
_OPENINGS = ("the", "that", "those", "it", "there", "i", "many", "picture", "ADJECTIVE")  # no command begins so
_ASKING = {"remove", "gone", "add", "put", "change", "make", "move", "swap", "replace", "enlarge", "shrink", "go"}
_ASKING |= {"should", "want", "need", "if", "unless", "keep", "instead", "VERB"}
_HEADS = ("NOUN", "NOUNS", "THING", "THINGS", "one", "ones")
_BEFORE_HEAD = ("ADJECTIVE", "the", "that", "those", "NUMBER", "left", "right", "front", "back", "largest", "smallest")


def without_reasons(words: list[Word]) -> list[Word]:
    """ "Shrink the cube so I can see the ball." A reason runs to the next pause."""
    kept = list(takewhile(lambda word: word.kind != "because", words))
    rest = list(dropwhile(lambda word: word.kind not in _PAUSES, words[len(kept) :]))
    return kept + without_reasons(rest) if rest else kept


def without_remark(words: list[Word]) -> list[Word] | None:
    """ "That block dominates the picture, shrink it" becomes "that block, shrink it". None if there is no remark.

    A remark about an object may be a request, unless it only introduces what a pronoun then stands for.
    """
    remark = list(takewhile(lambda word: word.kind not in _PAUSES, words))
    request = words[len(remark) :]
    asks = any(word.kind in _ASKING and word.typed != "can" for word in remark)
    if not remark or len(request) < 2 or asks or remark[0].kind not in _OPENINGS:
        return None
    head = next((place for place, word in enumerate(remark) if word.kind in _HEADS), None)
    if head is None:
        return request[1:]
    if not any(word.kind in ("it", "them", "its", "their", "that") for word in request):
        return None
    described = list(takewhile(lambda word: word.kind in _BEFORE_HEAD, reversed(remark[:head])))
    return [*reversed(described), remark[head], *request]
