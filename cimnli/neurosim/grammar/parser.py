"""Text in, programs out: one for each way in which the grammar can read it."""

from contextlib import suppress
from pathlib import Path

from lark import Token, Tree

from cimnli.datasets.domain import Domain
from cimnli.datasets.programs import Program
from cimnli.models import Refusal
from cimnli.neurosim.grammar.clauses import Clauses
from cimnli.neurosim.grammar.earley import Earley
from cimnli.neurosim.grammar.lexicon import Lexicon, Word
from cimnli.neurosim.grammar.phrases import Senseless
from cimnli.neurosim.grammar.remarks import without_reasons, without_remark
from cimnli.neurosim.reading import Readings

_GRAMMAR = Path(__file__).with_name("english.lark")
MAX_WORDS = 90  # parsing is cubic in them
_MOST_TREES = 500


class GrammarParser:
    def __init__(self, domain: Domain) -> None:
        self.domain = domain
        self._earley = Earley(_GRAMMAR.read_text("utf-8"))
        self._lexicon = Lexicon(domain, self._earley.terminals)

    def __call__(self, text: str) -> Readings:
        words = without_reasons(self._lexicon.read(text))
        try:
            return self._readings(words)
        except Refusal as refusal:
            with suppress(Refusal):
                if request := without_remark(words):
                    return self._readings(request)
            raise refusal from None

    def _readings(self, words: list[Word]) -> Readings:
        self._lexicon.require_known(words)
        trees = self._trees(words)
        usual: dict[Program, None] = {}
        spare: dict[Program, None] = {}
        obstacles = []
        for tree in dict.fromkeys(trees):
            try:
                clauses = Clauses(self.domain, in_turn=True)
                usual[clauses.read(tree).program()] = None
            except Senseless as obstacle:
                obstacles.append(obstacle)
                continue
            # "Make the red ball blue and the blue ball red" speaks of both as they are at first.
            with suppress(Senseless):
                at_once = Clauses(self.domain, in_turn=False).read(tree).program()
                (spare if clauses.ordered else usual)[at_once] = None
        if not usual:
            raise Refusal(max(obstacles, key=lambda obstacle: obstacle.sure).reason)
        return Readings(list(usual), [program for program in spare if program not in usual])

    def _trees(self, words: list[Word]) -> list[Tree]:
        if not 0 < len(words) <= MAX_WORDS:
            raise Refusal(f"The instruction has {len(words)} words that ask for something. Give 1 to {MAX_WORDS}.")
        names = self._earley.terminals
        tokens = [Token(names.get(word.kind, word.kind), word.meaning, place) for place, word in enumerate(words)]
        trees = self._earley.trees(tokens, _MOST_TREES)
        if len(trees) == _MOST_TREES:
            raise Refusal("The instruction can be read in too many ways. Put it in several short sentences.")
        if trees:
            return trees
        place = self._earley.obstacle(tokens)
        read = " ".join(word.typed for word in words[:place][-6:])
        if place is None:
            raise Refusal(f'The instruction is unfinished after "{read}". Say what should become of what.')
        where = f'after "{read}"' if read else "at the start"
        raise Refusal(f'The grammar has no place for "{words[place].typed}" {where}. Word it more plainly.')
