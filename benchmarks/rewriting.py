"""How often NeuroSIM's rewriting keeps an instruction's object and edit, judged on the true scenes.

python benchmarks/rewriting.py DATA [SPLIT...]
"""

import sys
from collections import Counter

import cimnli
from cimnli.baselines.rewriting import rewrite
from cimnli.datasets.executor import Facts, ProgramError, execute
from cimnli.neurosim.model import NeuroSIM


def meaning(program, facts):
    try:
        return execute(program, facts)[-1], program[-1].function, program[-1].value_inputs
    except ProgramError:
        return None


if __name__ == "__main__":
    reasoner = NeuroSIM()
    for name in sys.argv[2:] or ["test", "large"]:
        split, counts = cimnli.Split(sys.argv[1], name), Counter()
        for instruction in split.instructions:
            text = rewrite(reasoner, split.image(instruction.source), instruction.text)
            facts = Facts.of(split.scenes[instruction.source])
            if text == instruction.text:
                counts["unchanged, with a twin" if instruction.direct_text is None else "unchanged"] += 1
            else:  # read back from the text, which is all that the editor gets
                same = meaning(reasoner.networks.parser.parse(text).program(split.domain), facts)
                counts["kept" if same == meaning(instruction.program, facts) else "altered"] += 1
        rewritten = counts["kept"] + counts["altered"]
        print(f"{name}: {100 * counts['kept'] / rewritten:.1f}% of {rewritten} rewritten are right; {dict(counts)}")
