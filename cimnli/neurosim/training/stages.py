"""`cimnli train neurosim`: the stages in order, each on the frozen results of those before."""

from pathlib import Path

from cimnli.datasets.storage.split import Split
from cimnli.datasets.weak import weak_examples
from cimnli.jobs.files import write
from cimnli.learning.framing import framed_example
from cimnli.learning.request import TrainingRequest
from cimnli.learning.workspace import read_recipe
from cimnli.neurosim.manipulation import AddNetwork, ChangeNetwork
from cimnli.neurosim.networks import NAME
from cimnli.neurosim.training.add import train_add
from cimnli.neurosim.training.change import train_change
from cimnli.neurosim.training.concepts import believed_facts, vqa_accuracy
from cimnli.neurosim.training.objects import cached_objects
from cimnli.neurosim.training.parser import selection_rate
from cimnli.neurosim.training.renderer import train_renderer
from cimnli.neurosim.training.run import TrainingRun

# Of --minutes, beside those of the reasoning.
_MANIPULATION, _RENDERER = {"change": 0.02, "add": 0.03}, {"renderer": 0.55}
_VALIDATION_SIZE = 3000  # instructions


def train(request: TrainingRequest) -> Path:
    """With weights to start from, only the manipulation networks are trained anew: all that an ablation touches."""
    with TrainingRun.begin(NAME, request, _MANIPULATION | ({} if request.weights else _RENDERER)) as run:
        val = Split(request.data, "val") if "val" in run.split.manifest.splits else None
        held_out = [framed_example(example) for example in weak_examples(val, _VALIDATION_SIZE)] if val else []
        stages, config, spent = run.stages, run.config, run.spent
        if request.control:
            _take_unablated_stages(run, request.control)
        networks, objects = run.reasoning()
        stages["change"].reseed("weights")
        networks.change = ChangeNetwork(networks.domain).to(run.device)
        networks.add = AddNetwork(networks.domain).to(run.device)
        spent["change"] = train_change(stages["change"], networks, objects, config.change, config.without("change"))
        spent["add"] = train_add(stages["add"], networks, objects, config.without("add"))
        if "renderer" in stages:
            spent["renderer"] = train_renderer(stages["renderer"], networks, run.examples, objects)

        validation = {}
        if val:
            facts = believed_facts(networks, cached_objects(val, held_out, 1, run.device))
            validation["vqa_accuracy"] = vqa_accuracy(networks.questions, held_out, facts)
            validation["programs_that_select"] = selection_rate(networks.parser, held_out, facts)
        return run.finish(networks, validation=validation)


def _take_unablated_stages(run: TrainingRun, control: Path) -> None:
    """Each stage has its own randomness, so one that the ablation doesn't touch would come out as the control's."""
    recipe = read_recipe(run.request.out)
    if read_recipe(control) != recipe | {"config": recipe["config"] | {"ablation": "none"}}:
        return
    for name, stage in run.stages.items():
        theirs = control / stage.checkpoint.relative_to(run.request.out)
        if theirs.exists() and not run.config.without(name):
            write(stage.checkpoint, theirs.read_bytes())
