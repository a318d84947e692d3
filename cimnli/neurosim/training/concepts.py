"""Learns the visual network, the concepts and the question parser together, from questions and answers alone."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from cimnli.datasets.executor import Facts, ProgramError, answer
from cimnli.datasets.weak import WeakExample
from cimnli.learning.loop import Stage, descend, fit
from cimnli.models import Refusal
from cimnli.neurosim.networks import Networks
from cimnli.neurosim.parser.candidates import chain_of, orders
from cimnli.neurosim.parser.lexicon import Sentence, read_question
from cimnli.neurosim.parser.network import QuestionParser
from cimnli.neurosim.reasoning import Questions, answer_likelihood
from cimnli.neurosim.training.objects import Objects

_BATCH = 32  # scenes, each with all its questions
_HOPELESS = -8.0  # the log-probability of a program that is no longer worth running


class _Lesson(NamedTuple):
    start: float  # as a share of the training
    objects: float  # the most in a scene
    relations: float  # the most in a question
    explores: bool = True  # whether it runs even the hopeless programs


# As in NSCL: concepts in small scenes, then relations, then chains of them, then everything.
_CURRICULUM = [
    _Lesson(0.0, 4, 0),
    _Lesson(0.05, 5, 1),
    _Lesson(0.15, 6, torch.inf),
    _Lesson(0.25, torch.inf, torch.inf, explores=False),
]


class _Readings(NamedTuple):
    """Every way to read each of one scene's questions, R in all."""

    programs: Questions
    question: Tensor  # [R]: which of the scene's questions it reads
    form: Tensor  # [R]: that question's form
    choice: Tensor  # [R]: its place among the orders of all forms


def train_concepts(
    stage: Stage, networks: Networks, examples: Sequence[WeakExample], objects: Objects
) -> dict[str, float]:
    visual, concepts, parser, device = networks.visual, networks.concepts, networks.questions, objects.present.device
    forms, readings = _readings(examples)
    scenes, sizes = torch.tensor(list(readings)), objects.present.sum(1).cpu()[list(readings)]
    features = objects.features[:, :, 0][objects.present].float()
    visual.mean.copy_(features.mean(0))
    visual.deviation.copy_(features.std(0) + 0.1 * features.std(0).mean())
    trained = nn.ModuleList([visual, concepts, parser])
    optimizer = torch.optim.AdamW(trained.parameters(), 2e-3, weight_decay=0.1, fused=True)

    def step(progress: float) -> dict[str, Tensor]:
        lesson = [lesson for lesson in _CURRICULUM if progress >= lesson.start][-1]
        pool = scenes[sizes <= max(lesson.objects, int(sizes.min()))]
        batch = pool[torch.randint(len(pool), (_BATCH,))]
        parts = [readings[scene] for scene in batch.tolist()]
        programs = Questions(*(torch.cat(c).to(device) for c in zip(*(p.programs for p in parts), strict=True)))
        question, form, choice = (torch.cat(c).to(device) for c in zip(*(p[1:] for p in parts), strict=True))
        owner = torch.repeat_interleave(torch.tensor([len(part.form) for part in parts], device=device))

        states = parser.encode(forms)
        policy = torch.cat(list(map(parser.policy, forms, states)))[choice]
        run = (programs.hops <= lesson.relations) & ((policy > _HOPELESS) | lesson.explores)
        programs, owner = Questions(*(column[run] for column in programs)), owner[run]
        # A program with another last function can't give this kind of answer, so it need not be run.
        policy = policy[run] + torch.stack(list(map(parser.functions, states)))[form[run], programs.functions]

        slots = torch.arange(objects.present.shape[1])
        pick = batch[:, None], slots, torch.randint(objects.boxes.shape[2], (_BATCH, len(slots)))
        graphs = visual(objects.features[pick].float(), objects.boxes[pick])
        likelihood = answer_likelihood(
            programs,
            concepts.log_probabilities(graphs.nodes).index_select(0, owner),
            concepts.relation_logits(graphs.edges).sigmoid().index_select(0, owner),
            objects.present[batch][owner],
        )
        # The parser's expected reward, where a program's reward is its chance of giving the right answer.
        asked, index = (owner * len(question) + question[run]).unique(return_inverse=True)
        loss = -likelihood.new_zeros(len(asked)).index_add(0, index, policy.exp() * likelihood).log().mean()
        descend(optimizer, loss)
        return {"answer": loss}

    return fit(stage, trained, [optimizer], step)


def _readings(examples: Sequence[WeakExample]) -> tuple[list[Sentence], dict[int, _Readings]]:
    """One sentence of each form, since the parser sees only that, and the readings of each scene with questions."""
    forms: list[Sentence] = []
    known: dict[tuple[str, ...], tuple[int, int]] = {}  # a form's number, and that of its first order
    readings = {}
    for scene, example in enumerate(examples):
        programs, rows = [], []
        for number, question in enumerate(example.questions):
            sentence = read_question(question.text)
            if sentence.kinds not in known:
                known[sentence.kinds] = len(forms), sum(len(orders(form)) for form in forms)
                forms.append(sentence)
            form, first = known[sentence.kinds]
            for choice, order in enumerate(orders(sentence), first):
                programs.append((chain_of(sentence, order), question.answer))
                rows.append((number, form, choice))
        if rows:
            readings[scene] = _Readings(Questions.of(programs), *torch.tensor(rows).T)
    return forms, readings


@torch.no_grad()
def believed_facts(networks: Networks, objects: Objects) -> list[Facts]:
    """Each scene as the trained networks read it, from its true boxes."""
    scenes = zip(objects.nodes(networks.visual), objects.present, strict=True)
    return [networks.concepts.facts(networks.visual.connect(nodes[present])) for nodes, present in scenes]


def vqa_accuracy(parser: QuestionParser, examples: Sequence[WeakExample], facts: Sequence[Facts]) -> float | None:
    """In percent. A question whose description finds no single object counts as wrong."""
    right = []
    for example, believed in zip(examples, facts, strict=True):
        for question in example.questions:
            try:
                right.append(answer(parser.parse(question.text), believed) == question.answer)
            except (ProgramError, Refusal):
                right.append(False)
    return round(100 * sum(right) / len(right), 2) if right else None
