"""Scores a sentence's candidate programs, link by link."""

import torch
from torch import Tensor, nn

from cimnli.datasets.programs import Edit
from cimnli.models import Refusal
from cimnli.neurosim.parser.candidates import candidates, fill
from cimnli.neurosim.parser.lexicon import KINDS, Sentence, read

_WIDTH = 64
_FARTHEST = 6  # tokens; any greater distance counts as this


class Parser(nn.Module):
    seen: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.embedding = nn.Embedding(len(KINDS), _WIDTH // 2)
        self.encoder = nn.GRU(_WIDTH // 2, _WIDTH // 2, bidirectional=True)
        self.distance = nn.Embedding(2 * _FARTHEST + 1, _WIDTH)
        self.ends = nn.Linear(_WIDTH, 2)  # a phrase as the first of a program, and as the last
        self.relation, self.phrase = nn.Linear(_WIDTH, _WIDTH), nn.Linear(_WIDTH, _WIDTH)
        self.link = nn.Linear(_WIDTH, 2)  # a phrase as what a relation starts from, and as what it reaches
        # The runs of three kinds that training met. Beyond them the scores are confident guesses.
        self.register_buffer("seen", torch.zeros((len(KINDS),) * 3, dtype=torch.bool))

    def forward(self, sentence: Sentence) -> Tensor:
        """Log-probabilities of `candidates(sentence)`."""
        indices = self.seen.new_tensor
        phrase_order, relation_order = (
            indices(part, dtype=torch.long) for part in zip(*candidates(sentence), strict=True)
        )
        states = self.encoder(self.embedding(self._tokens(sentence)[1:-1]))[0]  # [T, 64]
        phrases, relations = (
            indices([i for i, kind in enumerate(sentence.kinds) if kind in wanted], dtype=torch.long)
            for wanted in (("noun phrase", "adjective"), ("relation",))
        )
        offsets = (phrases[None] - relations[:, None]).clamp(-_FARTHEST, _FARTHEST) + _FARTHEST
        pairs = self.relation(states[relations])[:, None] + self.phrase(states[phrases]) + self.distance(offsets)
        links, ends = self.link(pairs.relu()), self.ends(states[phrases])  # [R, P, 2], [P, 2]
        hops = len(relations)
        scores = (
            links[relation_order, phrase_order[:, :hops], 0] + links[relation_order, phrase_order[:, 1 : hops + 1], 1]
        )
        return (scores.sum(1) + ends[phrase_order[:, 0], 0] + ends[phrase_order[:, -1], 1]).log_softmax(0)

    def remember(self, sentence: Sentence) -> None:
        self.seen[self._trigrams(sentence)] = True

    @torch.no_grad()
    def parse(self, text: str) -> Edit:
        sentence = read(text)
        options = candidates(sentence)
        if not self.seen[self._trigrams(sentence)].all():
            raise Refusal(
                'NeuroSIM has not learned this form of sentence. Word it like "Remove the ... behind the ...".'
            )
        return fill(sentence, options[int(self(sentence).argmax())])

    def _tokens(self, sentence: Sentence) -> Tensor:
        return self.seen.new_tensor([KINDS.index(kind) for kind in ("edge", *sentence.kinds, "edge")], dtype=torch.long)

    def _trigrams(self, sentence: Sentence) -> tuple[Tensor, ...]:
        return self._tokens(sentence).unfold(0, 3, 1).unbind(1)
