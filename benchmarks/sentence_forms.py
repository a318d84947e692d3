"""How far the instruction parser carries: it is trained without one form of sentence, then asked to parse that form.

    python benchmarks/sentence_forms.py DATA

DATA needs the records of `train` and `test`. Rewards come from the true scenes here, so that only the wording is
on trial. "Guessing" is the parser without its refusal of unfamiliar sentences.
"""

import argparse
import re
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

import torch

from cimnli import Refusal, Split
from cimnli.datasets.executor import Facts
from cimnli.datasets.weak import WeakExample
from cimnli.learning.loop import Stage
from cimnli.neurosim.parser.network import InstructionParser
from cimnli.neurosim.training.parser import parser_examples, train_parser


def worded(pattern, operations=("add", "remove", "change")):
    return lambda instruction: instruction.operation in operations and bool(re.search(pattern, instruction.text))


FORMS = {
    "three hops": lambda instruction: instruction.hops == 3,
    '"Find the ..., then ..."': worded(r"^(Find|Locate)"),
    '"... the cube behind it"': worded(r"(of|behind) it\b", ("remove", "change")),
    '"turn ... into a ball"': worded(r" into "),
    '"change its color to ..."': worded(r" its "),
}


def outcome(domain, parse, instruction):
    try:
        return "right" if parse(instruction.text).program(domain) == instruction.program else "wrong"
    except Refusal:
        return "refused"


def main():
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("data", type=Path)
    data = options.parse_args().data
    train, test = Split(data, "train"), Split(data, "test")
    print(f"{'left out':30}  right  refused  wrong  right if guessing")
    for name, has_form in FORMS.items():
        texts = defaultdict(list)
        for instruction in train.instructions:
            if not has_form(instruction):
                texts[instruction.source].append(instruction.text)
        torch.manual_seed(0)
        parser = InstructionParser(train.domain)
        with tempfile.TemporaryDirectory() as folder:
            examples = [WeakExample(None, None, None, [], each) for each in texts.values()]
            train_parser(
                Stage("parser", Path(folder), 600),
                parser,
                parser_examples(parser, examples, [Facts.of(train.scenes[s]) for s in texts]),
            )
        asked = [instruction for instruction in test.instructions if has_form(instruction)]
        counts = Counter(outcome(test.domain, parser.parse, instruction) for instruction in asked)
        guessed = sum(
            outcome(test.domain, lambda text, p=parser: p.guess(p.lexicon.read(text)), each) == "right"
            for each in asked
        )
        print(f"{name:30}  {counts['right']:5}  {counts['refused']:7}  {counts['wrong']:5}  {guessed:17}", flush=True)


if __name__ == "__main__":
    main()
