"""The judge's error rates in the close view, by kind, on scenes that it was neither trained nor tuned on.

    python benchmarks/reasoning_judge.py --renders DIR [--data DIR --split NAME] [--record]

By default on cim-bench-1. While tuning, give a reasoning split of another seed. Further renders are kept in --renders.
--record writes the rates into the package, where every report reads them.
"""

import argparse
import json
from collections import Counter, defaultdict
from itertools import islice
from pathlib import Path

from damage import BOTCHES, HELD_OUT, Case
from habits import HABITS, from_array, several, share_cut
from inspector import CHUNK, percent, random_for
from near_misses import near_miss

from cimnli import Judge
from cimnli.datasets.kinds import IMPOSSIBLE, KINDS
from cimnli.datasets.storage.images import png, read_image
from cimnli.generation.redrawing import relit, render_missing
from cimnli.jobs.files import write
from cimnli.jobs.pools import map_in_threads
from cimnli.judge.error_rates import CLOSE_ERROR_RATES, CloseErrorRates
from cimnli.judge.verdict import VERSION

PARTS = ("targets", "habits", "misses", "redrawn", "botches")
REDRAWN_EVERY = 11  # instructions, since such a picture is rendered in full
BOTCHED = 30  # cases of each kind of damage


def after_a_habit(split, instruction, image, scene):
    """A quarter get several at once, and the others one. A habit that would cut off an object is drawn again."""
    for draw in range(100):
        rng = random_for(instruction.id, draw)
        habit = several if random_for(instruction.id).random() < 0.25 else rng.choice(list(HABITS.values()))
        output = habit(image, rng)
        if share_cut(output.window, [split.scenes[instruction.source], scene]) < 1e-6:
            return output.image
    return image


def measure(judge, name, cases, *, right, mistakes):
    """Cases are (instruction, image). Prints and returns the percent accepted by kind, and the ids judged wrongly."""
    accepted, faults, wrong = defaultdict(list), Counter(), []
    while chunk := list(islice(cases, CHUNK)):
        verdicts = judge([instruction.id for instruction, _ in chunk], [image for _, image in chunk])
        for (instruction, image), verdict in zip(chunk, verdicts, strict=True):
            accepted[instruction.kind].append(verdict.success)
            faults.update(str(fault.kind) for fault in verdict.faults[:1])
            if verdict.success != right:
                wrong.append(instruction.id)
                if mistakes:
                    write(mistakes / name / f"{instruction.id} {verdict.reason[:150]}.png", png(image))
    rates = {kind: percent(accepted[kind]) for kind in (*KINDS, IMPOSSIBLE) if accepted[kind]}
    every = [flag for flags in accepted.values() for flag in flags]
    print(
        f"{name}: {percent(every)}% of {len(every)}\n  {rates}\n  {dict(faults.most_common(12))}",
        flush=True,
    )
    return rates, wrong


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--renders", type=Path, required=True)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--split")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--weights", type=Path, help="a folder of networks to use in place of the shipped ones")
    parser.add_argument("--mistakes", type=Path, help="keep each wrongly judged output here")
    parser.add_argument("--record", action="store_true")
    arguments = parser.parse_args()
    if arguments.record and ({*arguments.parts} != {*PARTS} or arguments.weights or arguments.data):
        parser.error("--record needs all the parts, the shipped weights and the benchmark")

    benchmark = None if arguments.data else "cim-bench-1"
    judge = Judge(arguments.data, arguments.split, benchmark=benchmark, weights=arguments.weights)
    split = judge.split
    folder = arguments.renders / split.fingerprint[:8]
    size = split.image(split.instructions[0].target).size

    def run(name, make, items, right=True):
        return measure(judge, name, map_in_threads(make, items), right=right, mistakes=arguments.mistakes)

    def half_after_habits(name, instructions, scenes, right):
        def case(number):
            image = read_image(folder / scenes[number].image_filename)
            instruction = instructions[number]
            return instruction, after_a_habit(split, instruction, image, scenes[number]) if number % 2 else image

        render_missing(split.domain, scenes, split.manifest.settings.quality, folder)
        return run(name, case, range(len(scenes)), right)[0]

    if "targets" in arguments.parts:
        targets, rejected = run("true targets", lambda i: (i, split.image(i.target)), split.instructions)
    if "habits" in arguments.parts:
        habits, _ = run(
            "true targets after habits",
            lambda i: (i, after_a_habit(split, i, split.image(i.target), split.scenes[i.target])),
            split.instructions,
        )
    if "misses" in arguments.parts:
        found = [(i, miss) for i in split.instructions if (miss := near_miss(split, i, size))]
        print(dict(Counter(name for _, (name, _) in found)))
        misses = half_after_habits("near misses", [i for i, _ in found], [scene for _, (_, scene) in found], False)
    if "redrawn" in arguments.parts:
        chosen = split.instructions[::REDRAWN_EVERY]
        small = {name: scene.model_copy(update={"image_size": size}) for name, scene in split.scenes.items()}
        scenes = [relit(split.domain, small[i.source], small[i.target]) for i in chosen]
        half_after_habits("other lamps, noise and rotation", chosen, scenes, True)
    if "botches" in arguments.parts:
        simple = (i for i in split.instructions if i.kind in ("chain", "rank", "borrow"))
        cases = [Case(split, instruction) for instruction in islice(simple, 8 * BOTCHED)]
        for name, damage in (BOTCHES | (HELD_OUT if benchmark else {})).items():
            made = ((case.instruction, damage(case, random_for(case.instruction.id, name))) for case in cases)
            if usable := list(islice(((i, pixels) for i, pixels in made if pixels is not None), BOTCHED)):
                run(name, lambda pair: (pair[0], from_array(pair[1])), usable, False)
    if arguments.record:
        record = CloseErrorRates(
            version=VERSION,
            weights_sha256=judge.weights_sha256,
            true_targets=targets,
            after_habits=habits,
            near_misses=misses,
            rejected={benchmark: rejected},
        )
        write(CLOSE_ERROR_RATES, json.dumps(record.model_dump(), indent=2) + "\n")


if __name__ == "__main__":
    main()
