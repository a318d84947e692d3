"""Scores a sentence's candidate programs, link by link."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_sequence, unpack_sequence

from cimnli.datasets.domain import Domain
from cimnli.datasets.operations import Edit
from cimnli.datasets.programs import Program
from cimnli.models import Refusal
from cimnli.neurosim.parser.candidates import QUESTION_FUNCTIONS, candidates, fill, fill_question, orders
from cimnli.neurosim.parser.lexicon import KINDS, QUESTION_KINDS, Lexicon, Sentence

_WIDTH = 64
_FARTHEST = 6  # tokens; any greater distance counts as this
_RUN = 4  # tokens


class Parser(nn.Module):
    def __init__(self, domain: Domain, kinds: Sequence[str]) -> None:
        super().__init__()
        self.domain = domain
        self.lexicon = Lexicon(domain)
        self.kinds = kinds
        self.embedding = nn.Embedding(len(kinds), _WIDTH // 2)
        self.encoder = nn.GRU(_WIDTH // 2, _WIDTH // 2, bidirectional=True)
        self.distance = nn.Embedding(2 * _FARTHEST + 1, _WIDTH)
        self.ends = nn.Linear(_WIDTH, 2)  # a phrase as the first of a program, and as the last
        self.relation = nn.Linear(_WIDTH, _WIDTH)
        self.phrase = nn.Linear(_WIDTH, _WIDTH)
        self.link = nn.Linear(_WIDTH, 2)  # a phrase as what a relation starts from, and as what it reaches

    def encode(self, sentences: Sequence[Sentence]) -> list[Tensor]:
        """Each one's tokens [T, 64]."""
        tokens = [self.embedding(self._indices([self.kinds.index(kind) for kind in s.kinds])) for s in sentences]
        return unpack_sequence(self.encoder(pack_sequence(tokens, enforce_sorted=False))[0])

    def policy(self, sentence: Sentence, states: Tensor) -> Tensor:
        """Log-probabilities of `orders(sentence)`."""
        phrase_order, relation_order = map(self._indices, zip(*orders(sentence), strict=True))
        phrases, relations = (
            self._indices([i for i, kind in enumerate(sentence.kinds) if kind in wanted])
            for wanted in (("noun phrase", "adjective"), ("relation",))
        )
        offsets = (phrases[None] - relations[:, None]).clamp(-_FARTHEST, _FARTHEST) + _FARTHEST
        pairs = self.relation(states[relations])[:, None] + self.phrase(states[phrases]) + self.distance(offsets)
        links = self.link(pairs.relu())  # [R, P, 2]
        ends = self.ends(states[phrases])  # [P, 2]
        hops = len(relations)
        scores = (
            links[relation_order, phrase_order[:, :hops], 0] + links[relation_order, phrase_order[:, 1 : hops + 1], 1]
        )
        return (scores.sum(1) + ends[phrase_order[:, 0], 0] + ends[phrase_order[:, -1], 1]).log_softmax(0)

    def _indices(self, values: Sequence[object]) -> Tensor:
        return torch.tensor(values, dtype=torch.long, device=self.embedding.weight.device)


class InstructionParser(Parser):
    seen: Tensor

    def __init__(self, domain: Domain) -> None:
        super().__init__(domain, KINDS)
        # The runs of kinds that training met. Beyond them the scores are confident guesses.
        self.register_buffer("seen", torch.zeros((len(KINDS),) * _RUN, dtype=torch.bool))

    def remember(self, sentence: Sentence) -> None:
        self.seen[self._runs(sentence)] = True

    def parse(self, text: str) -> Edit:
        sentence = self.lexicon.read(text)
        candidates(sentence)  # its refusals say more than the next one
        if not self.seen[self._runs(sentence)].all():
            raise Refusal(
                'NeuroSIM has not learned this form of sentence. Word it like "Remove the ... behind the ...", '
                '"Make the ... red" or "Add a ... left of the ...".'
            )
        return self.guess(sentence)

    @torch.no_grad()
    def guess(self, sentence: Sentence) -> Edit:
        """The likeliest program, however unfamiliar the sentence."""
        options = candidates(sentence)
        return fill(self.domain, sentence, options[int(self.policy(sentence, self.encode([sentence])[0]).argmax())])

    def _runs(self, sentence: Sentence) -> tuple[Tensor, ...]:
        kinds = ("edge", *sentence.kinds, "edge")
        return self._indices([KINDS.index(kind) for kind in kinds]).unfold(0, _RUN, 1).unbind(1)


class QuestionParser(Parser):
    """An instruction's verb names its operation. What "how many" and "is there" ask for is learned."""

    def __init__(self, domain: Domain) -> None:
        super().__init__(domain, QUESTION_KINDS)
        self.function = nn.Linear(_WIDTH, len(QUESTION_FUNCTIONS))

    def functions(self, states: Tensor) -> Tensor:
        """Log-probabilities of QUESTION_FUNCTIONS."""
        return self.function(states.mean(0)).log_softmax(0)

    @torch.no_grad()
    def parse(self, text: str) -> Program:
        sentence = self.lexicon.read_question(text)
        [states] = self.encode([sentence])
        order = orders(sentence)[int(self.policy(sentence, states).argmax())]
        return fill_question(self.domain, sentence, order, QUESTION_FUNCTIONS[int(self.functions(states).argmax())])
