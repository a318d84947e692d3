import json
import shutil

import pytest
import torch
from PIL import Image

import cimnli
from cimnli import CimnliError
from cimnli.datasets.manifest import RECORD_FILES, fingerprint, read_manifest
from cimnli.eval.inspector import training as inspector_training
from cimnli.eval.inspector.network import Inspector, inspector_network
from cimnli.jobs.files import sha256
from cimnli.learning import loop
from cimnli.learning.framing import framed_boxes, framed_image, unframed_boxes
from cimnli.learning.weights import load_tensors
from cimnli.neurosim.model import NeuroSIM
from cimnli.neurosim.networks import Networks
from cimnli.neurosim.training import stages

FEW = dict.fromkeys(stages.BUDGETS, (4, 1.0))


def tensors(path):
    return {name: tensor.tolist() for name, tensor in load_tensors(path)[0].items()}


@pytest.fixture(scope="module")
def weights(training_data, tmp_path_factory):
    return stages.train(training_data, tmp_path_factory.mktemp("trained"), device="cpu", budgets=FEW)


def test_every_network_is_trained_and_loads_again(weights):
    torch.manual_seed(0)
    untrained, model = Networks(), NeuroSIM(weights.parent)
    for name, parameter in model.networks.named_parameters():
        last_edges = name.startswith("renderer.convolutions.1.triple")  # a third of these feeds nothing
        assert last_edges or not torch.equal(parameter.half(), untrained.get_parameter(name).half()), name
    assert model.card["train_size"] == 12 and model.card["stages"]["renderer"]["steps"] == 4
    assert model.card["validation"].keys() == {"vqa_accuracy", "programs_that_select"}


def test_labels_targets_and_instruction_programs_never_reach_it(weights, training_data, tmp_path):
    data = shutil.copytree(training_data, tmp_path / "data")
    manifest = read_manifest(data)
    for name in ("train", "val"):
        folder = data / name
        scenes, instructions = ([json.loads(line) for line in (folder / file).open()] for file in RECORD_FILES[:2])
        scenes = [scene | {"relationships": {}, "camera": [0, 0, 0]} for scene in scenes if "source" not in scene]
        for thing in (thing for scene in scenes for thing in scene["objects"]):
            thing.update({"size": "small", "color": "red", "material": "metal", "shape": "cube", "rotation": 0})
            thing.update({"3d_coords": [0, 0, 0], "pixel_coords": [0, 0, 0]})
        for instruction in instructions:
            instruction.update(program=[], operation="add", hops=0, direct_text=None)
            for kind in ("images", "masks"):
                (folder / kind / f"{instruction['target']}.png").unlink()
        for file, records in zip(RECORD_FILES, (scenes, instructions), strict=False):
            (folder / file).write_text("".join(json.dumps(record) + "\n" for record in records))
        hashes = {file: sha256(folder / file) for file in RECORD_FILES}
        manifest.splits[name].contents.fingerprint = fingerprint(manifest.settings, hashes)
    (data / "manifest.json").write_text(manifest.model_dump_json())
    assert tensors(stages.train(data, tmp_path / "out", device="cpu", budgets=FEW)) == tensors(weights)


def test_an_interrupted_stage_ends_with_the_same_weights(tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "_CHECKPOINT_SECONDS", 0)

    def trained(folder, stop_at=2.0):
        torch.manual_seed(0)
        network, progresses = torch.nn.Linear(3, 1), []
        optimizer = torch.optim.AdamW(network.parameters(), 0.1)

        def step(progress):
            if progress >= stop_at:
                raise KeyboardInterrupt
            progresses.append(progress)
            loop.descend(optimizer, loss := (network(torch.randn(8, 3)) - 1).square().mean())
            return {"loss": loss}

        loop.fit(loop.Stage("line", tmp_path / folder, 20), network, [optimizer], step)
        return network.weight.tolist(), len(progresses)

    with pytest.raises(KeyboardInterrupt):
        trained("broken", stop_at=0.4)
    assert trained("broken") == (trained("whole")[0], 12)


def test_a_folder_continues_only_its_own_run(weights, training_data, tiny):
    with pytest.raises(CimnliError, match="other train_size"):
        stages.train(training_data, weights.parent, train_size=3, budgets=FEW)
    with pytest.raises(CimnliError, match="no split 'train'"):
        cimnli.train("neurosim", tiny, weights.parent)


def test_the_inspector_trains_within_its_minutes_on_sources_targets_and_crowds(training_data, tmp_path):
    path = cimnli.train("inspector", training_data, tmp_path, minutes=0.01)
    inspector = Inspector(path)
    assert inspector.card["data"]["images"] == 20
    assert 1 <= inspector.card["steps"] < inspector_training.BUDGETS["inspector"][0]
    assert inspector.network.state_dict().keys() == inspector_network().state_dict().keys()
    with pytest.raises(CimnliError, match="does not hold the weights of neurosim"):
        NeuroSIM(path)


@pytest.mark.parametrize("size", [(480, 320), (640, 640), (160, 120)])
def test_framing_keeps_boxes_on_their_pixels(size):
    box = (size[0] // 4, size[1] // 2, size[0] // 2, size[1] // 2 + size[0] // 4)
    image = Image.new("L", size)
    image.paste(255, box)
    [framed] = framed_boxes([box], size)
    assert framed_image(image).point(lambda v: v > 127).getbbox() == pytest.approx(framed, abs=1)
    assert framed[2:] - framed[:2] == pytest.approx([80, 80])
    assert unframed_boxes(framed, size)[0] == pytest.approx(box)
