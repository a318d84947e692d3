"""NeuroSIM's VQA accuracy, with its own detector and question parser, and each model's share of right programs.

    python benchmarks/reasoning.py DATA [--split test]

`test` has no questions, so they are sampled here as the generator samples those of `val`.
"""

import argparse
from pathlib import Path

from tqdm import tqdm

from cimnli import Refusal, Split
from cimnli.datasets.executor import ProgramError, answer
from cimnli.generation.planning import sample_family
from cimnli.generation.streams import Streams
from cimnli.neurosim.model import NeuroSIM
from cimnli.neurosim.plus.model import NeuroSIMPlus


def attempt(function, *arguments):
    try:
        return function(*arguments)
    except (Refusal, ProgramError):
        return None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--split", default="test")
    arguments = parser.parse_args()
    split, model = Split(arguments.data, arguments.split), NeuroSIM()
    for name, editor in [("neurosim", model), ("neurosim-plus", NeuroSIMPlus())]:
        edits = [attempt(editor.networks.parser.parse, instruction.text) for instruction in split.instructions]
        right = [
            bool(e) and e.program(split.domain) == i.program for e, i in zip(edits, split.instructions, strict=True)
        ]
        print(f"{name} parses {sum(right)} of {len(right)} instructions to the right program")

    parsed, answered = [], []
    for index in tqdm(range(split.counts.sources), unit="scene"):
        streams = Streams(split.manifest.seed, split.name, index)
        family = sample_family(split.domain, streams, split.entry.objects, split.manifest.settings.size, questions=True)
        scene = family.scenes[0]
        assert scene == split.scenes[scene.id]
        facts = model.networks.concepts.facts(model.perceive(split.image(scene.id))[1])
        for question in family.questions:
            program = attempt(model.networks.questions.parse, question.text)
            parsed.append(program == question.program)
            answered.append(bool(program) and attempt(answer, program, facts) == question.answer)
    print(f"neurosim parses {sum(parsed)} of {len(parsed)} questions to the right program")
    print(f"VQA accuracy: {100 * sum(answered) / len(answered):.1f}%")


if __name__ == "__main__":
    main()
