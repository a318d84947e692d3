"""NeuroSIM's VQA accuracy and how often it chooses the right object, and each model's share of right programs.

    python benchmarks/reasoning.py DATA [--split test] [--scenes N]

`test` has no questions, so they are sampled here as the generator samples those of `val`.
"""

import argparse
from pathlib import Path

import torch
from tqdm import tqdm

from cimnli import Refusal, Split
from cimnli.datasets.domain import CLEVR
from cimnli.datasets.executor import Facts, ProgramError, answer, execute
from cimnli.generation.planning import sample_family
from cimnli.generation.streams import Streams
from cimnli.learning.detector import box_iou
from cimnli.neurosim.model import NeuroSIM
from cimnli.neurosim.plus.model import NeuroSIMPlus


def attempt(function, *arguments):
    try:
        return function(*arguments)
    except (Refusal, ProgramError):
        return None


def chooses_rightly(model, split, instruction):
    """Whether the box that the model acts on is, at an IoU over 0.5, that of the object which the instruction means."""
    scene = split.scenes[instruction.source]
    meant = scene.objects[execute(instruction.program, Facts.of(scene), split.domain)[-1]]
    trace = attempt(model.explain, split.image(scene.id), instruction.text)
    return bool(trace and box_iou(torch.tensor(trace.objects[trace.selected].box), torch.tensor(meant.box)) > 0.5)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--split", default="test")
    parser.add_argument("--scenes", type=int, help="look at the first of them only")
    arguments = parser.parse_args()
    split = Split(arguments.data, arguments.split)
    model = NeuroSIM(domain=split.domain.name)
    for editor in [model, NeuroSIMPlus()] if split.domain.name == CLEVR else [model]:
        edits = [attempt(editor.networks.parser.parse, instruction.text) for instruction in split.instructions]
        right = [
            bool(e) and e.program(split.domain) == i.program for e, i in zip(edits, split.instructions, strict=True)
        ]
        print(f"{editor.name} parses {sum(right)} of {len(right)} instructions to the right program")

    parsed, answered, chosen = [], [], []
    for index in tqdm(range(split.counts.sources)[: arguments.scenes], unit="scene"):
        streams = Streams(split.manifest.seed, split.name, index)
        family = sample_family(split.domain, streams, split.entry.objects, split.manifest.settings.size, questions=True)
        scene = family.scenes[0]
        assert scene == split.scenes[scene.id]
        facts = model.networks.concepts.facts(model.perceive(split.image(scene.id))[1])
        for question in family.questions:
            program = attempt(model.networks.questions.parse, question.text)
            parsed.append(program == question.program)
            answered.append(bool(program) and attempt(answer, program, facts, split.domain) == question.answer)
        chosen += [chooses_rightly(model, split, each) for each in split.instructions if each.source == scene.id]
    print(f"neurosim parses {sum(parsed)} of {len(parsed)} questions to the right program")
    print(f"neurosim chooses the right object for {sum(chosen)} of {len(chosen)} instructions")
    print(f"VQA accuracy: {100 * sum(answered) / len(answered):.1f}%")


if __name__ == "__main__":
    main()
