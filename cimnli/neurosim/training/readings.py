"""Every way to read each question. With no program given, the answers alone tell which reading is right."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from cimnli.datasets.weak import WeakQuestion
from cimnli.neurosim.parser.candidates import chain_of, orders
from cimnli.neurosim.parser.lexicon import Sentence
from cimnli.neurosim.parser.network import QuestionParser
from cimnli.neurosim.reasoning import Questions

_HOPELESS = -8.0  # the log-probability of a program that is no longer worth running


class _OfScene(NamedTuple):
    """R readings in all."""

    programs: Questions
    question: Tensor  # [R]: which of the scene's questions it reads
    form: Tensor  # [R]: that question's form
    choice: Tensor  # [R]: its place among the orders of all forms


class CandidateBatch(NamedTuple):
    """The programs to run on a batch of scenes."""

    programs: Questions
    owner: Tensor  # [R]: the scene's place in the batch
    question: Tensor  # [R]: from 0, across the batch
    policy: Tensor  # [R]: the parser's log-probability

    def loss(self, likelihood: Tensor) -> Tensor:
        """From the parser's expected reward, where a program's reward is its chance of giving the right answer."""
        rewards = likelihood.new_zeros(int(self.question.max()) + 1)
        return -rewards.index_add(0, self.question, self.policy.exp() * likelihood).log().mean()


class Readings:
    def __init__(self, parser: QuestionParser, scenes: Iterable[Sequence[WeakQuestion]]) -> None:
        self._parser = parser
        self._forms: list[Sentence] = []  # one sentence of each, since the parser sees only the form
        self._of_scene: dict[int, _OfScene] = {}
        known: dict[tuple[str, ...], tuple[int, int]] = {}  # a form's number, and that of its first order
        for scene, questions in enumerate(scenes):
            programs, rows = [], []
            for number, question in enumerate(questions):
                sentence = parser.lexicon.read_question(question.text)
                if sentence.kinds not in known:
                    known[sentence.kinds] = len(self._forms), sum(len(orders(form)) for form in self._forms)
                    self._forms.append(sentence)
                form, first = known[sentence.kinds]
                for choice, order in enumerate(orders(sentence), first):
                    programs.append((chain_of(sentence, order), question.answer))
                    rows.append((number, form, choice))
            if rows:
                self._of_scene[scene] = _OfScene(Questions.of(parser.domain, programs), *torch.tensor(rows).T)
        self.scenes = torch.tensor(list(self._of_scene))  # those with questions

    def candidates(self, batch: Tensor, most_relations: float = torch.inf, explores: bool = True) -> CandidateBatch:
        parser = self._parser
        device = parser.embedding.weight.device
        parts = [self._of_scene[scene] for scene in batch.tolist()]
        programs = Questions(*(torch.cat(c).to(device) for c in zip(*(p.programs for p in parts), strict=True)))
        question, form, choice = (torch.cat(c).to(device) for c in zip(*(p[1:] for p in parts), strict=True))
        owner = torch.repeat_interleave(torch.tensor([len(part.form) for part in parts], device=device))

        states = parser.encode(self._forms)
        policy = torch.cat(list(map(parser.policy, self._forms, states)))[choice]
        run = (programs.hops <= most_relations) & ((policy > _HOPELESS) | explores)
        programs = Questions(*(column[run] for column in programs))
        owner = owner[run]
        # A program with another last function can't give this kind of answer, so it need not be run.
        policy = policy[run] + torch.stack(list(map(parser.functions, states)))[form[run], programs.functions]
        return CandidateBatch(
            programs, owner, (owner * len(question) + question[run]).unique(return_inverse=True)[1], policy
        )
