import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
import torch
from conftest import DOMAIN, changed
from PIL import Image
from torch.nn.utils import parameters_to_vector

import cimnli
from cimnli import CimnliError
from cimnli.datasets.storage.manifest import (
    CHECKSUMS,
    HARD_FILES,
    RECORD_FILES,
    fingerprint,
    format_checksums,
    read_checksums,
    read_manifest,
)
from cimnli.jobs.files import sha256
from cimnli.judge.inspector import Inspector, inspector_network
from cimnli.judge.training import inspector as inspector_training
from cimnli.learning import loop
from cimnli.learning.framing import framed_boxes, framed_image, unframed_boxes
from cimnli.learning.request import TrainingRequest
from cimnli.learning.weights import load_tensors, save_tensors
from cimnli.neurosim.config import ABLATIONS, CONFIGS, Config, Steps
from cimnli.neurosim.model import NeuroSIM, NeuroSIME2E
from cimnli.neurosim.networks import SHIPPED, Networks
from cimnli.neurosim.plus.model import NeuroSIMPlus

FEW = {f"steps.{stage}": 4 for stage in Steps.model_fields}


def trained(model, data, out, **options):
    return cimnli.train(model, data, out, device="cpu", options=FEW | options.pop("options", {}), **options)


@pytest.fixture(scope="module")
def weights(training_data, tmp_path_factory):
    return trained("neurosim", training_data, tmp_path_factory.mktemp("trained"))


@pytest.fixture(scope="module")
def plus_weights(training_data, weights, tmp_path_factory):
    return trained("neurosim-plus", training_data, tmp_path_factory.mktemp("plus"), weights=weights)


def test_every_network_is_trained_and_loads_again(weights):
    model = NeuroSIM(weights.parent)
    torch.manual_seed(0)
    untrained = Networks(DOMAIN, model.networks.renderer.config)
    for name, parameter in model.networks.named_parameters():
        last_edges = name.startswith("renderer.convolutions.1.triple")  # a third of these feeds nothing
        assert last_edges or not torch.equal(parameter.half(), untrained.get_parameter(name).half()), name
    assert model.card["train_size"] == 12 and model.card["stages"]["renderer"]["steps"] == 4
    assert model.card["validation"].keys() == {"vqa_accuracy", "programs_that_select"}


def test_labels_targets_and_programs_never_reach_the_weak_models(weights, plus_weights, training_data, tmp_path):
    data = shutil.copytree(training_data, tmp_path / "data")
    manifest = read_manifest(data)
    for name in ("train", "val"):
        folder = data / name
        scenes, instructions, questions = ([json.loads(line) for line in (folder / f).open()] for f in RECORD_FILES)
        unlit = {"relationships": {}, "directions": {}, "camera": [0, 0, 0], "lights": {}, "seed": 0}
        scenes = [scene | unlit for scene in scenes if "source" not in scene]
        for thing in (thing for scene in scenes for thing in scene["objects"]):
            thing.update({"size": "small", "color": "red", "material": "metal", "shape": "cube", "rotation": 0})
            thing.update({"3d_coords": [0, 0, 0], "pixel_coords": [0, 0, 0], "visible_pixels": 0})
        for instruction in instructions:
            instruction.update(program=[], operation="add", hops=0, direct_text=None)
            for kind in ("images", "masks"):
                (folder / kind / f"{instruction['target']}.png").unlink()
        questions = [question | {"program": []} for question in questions]
        for file, records in zip(RECORD_FILES, (scenes, instructions, questions), strict=True):
            (folder / file).write_text("".join(json.dumps(record) + "\n" for record in records))
        for file in HARD_FILES:
            records = [json.loads(line) | {"program": []} for line in (folder / file).open()]
            (folder / file).write_text("".join(json.dumps(record) + "\n" for record in records))
        hashes = read_checksums(folder) | {file: sha256(folder / file) for file in (*RECORD_FILES, *HARD_FILES)}
        (folder / CHECKSUMS).write_text(format_checksums(hashes))
        manifest.splits[name].contents.checksums = sha256(folder / CHECKSUMS)
        manifest.splits[name].contents.fingerprint = fingerprint(manifest.settings, hashes)
    (data / "manifest.json").write_text(manifest.model_dump_json())
    narrow = trained("neurosim", data, tmp_path / "out")
    assert not changed(weights, narrow)
    assert load_tensors(narrow)[1]["validation"] == load_tensors(weights)[1]["validation"]
    assert not changed(plus_weights, trained("neurosim-plus", data, tmp_path / "plus", weights=narrow))


def test_neurosim_plus_takes_its_reasoning_from_neurosim_or_learns_the_same(
    weights, plus_weights, training_data, tmp_path
):
    alone = NeuroSIMPlus(trained("neurosim-plus", training_data, tmp_path))
    assert list(alone.card["stages"]) == [
"detector", "concepts", "parser", "ground", "objects", "floor", "hard_relations", "hard_parser"
]  # fmt: skip
    taught = NeuroSIMPlus(plus_weights)
    assert taught.card["started_from"]["weights_sha256"] == sha256(weights)
    assert changed(plus_weights, tmp_path / plus_weights.name) <= {"parser"}
    # The parser learns on, and the taught one does so from weights that were rounded to half precision.
    own, theirs = (parameters_to_vector(model.networks.parser.parameters()) for model in (alone, taught))
    assert (own - theirs).abs().mean() < 5e-4


def test_from_its_own_weights_neurosim_plus_learns_only_the_hard_relations(plus_weights, training_data, tmp_path):
    again = trained("neurosim-plus", training_data, tmp_path, weights=plus_weights.parent, seed=1)
    assert changed(plus_weights, again) == {"hard", "parser"}


def test_weights_without_the_hard_relations_open_and_refuse_them(split, tmp_path):
    tensors, card = load_tensors(Path(cimnli.__file__).parent / "neurosim/plus/neurosim-plus.safetensors")
    del card["trained_for_hard"], card["config"]["steps"]["hard_relations"], card["config"]["steps"]["hard_parser"]
    save_tensors(tmp_path / "plain", {name: t for name, t in tensors.items() if not name.startswith("hard.")}, card)
    model, instruction = NeuroSIMPlus(tmp_path / "plain"), split.instructions[1]
    assert model.explain(split.image(instruction.source), instruction.text).program == instruction.program
    with pytest.raises(cimnli.Refusal, match="not trained for"):
        model(split.image(instruction.source), "Remove the cube nearest to the ball.")


def test_each_ablation_of_table_20_changes_its_own_network_alone(weights, training_data, tmp_path):
    paper = pd.read_csv(Path(cimnli.__file__).parent / "leaderboards/paper_results.csv")
    assert {*paper.loc[paper["table"] == 20, "model"]} - {"neurosim"} <= set(ABLATIONS)
    whole = trained("neurosim", training_data, tmp_path / "none", weights=weights)
    assert changed(weights, whole) <= {"change", "add"}
    for name in set(ABLATIONS) - {"none"}:
        ablated = trained("neurosim", training_data, tmp_path / name, weights=weights, options={"ablation": name})
        assert changed(whole, ablated) == {name.split("-")[1]}, name


def test_an_ablation_takes_from_its_control_only_what_would_come_out_the_same(weights, training_data, tmp_path):
    def ablated(name, **given):
        options = {"ablation": "no-change-cycle"}
        return trained("neurosim", training_data, tmp_path / name, weights=weights, options=options, **given)

    def add_checkpoint(name):
        return (tmp_path / name / "checkpoints/add.safetensors").read_bytes()

    for seed in (0, 1):
        trained("neurosim", training_data, tmp_path / f"control{seed}", weights=weights, seed=seed)
    alone = ablated("alone")
    assert not changed(alone, ablated("shared", control=tmp_path / "control0"))
    assert add_checkpoint("shared") == add_checkpoint("control0")
    assert not changed(alone, ablated("other seed", control=tmp_path / "control1"))


def test_e2e_fine_tunes_only_the_manipulation_and_needs_targets(tmp_path):
    cimnli.generate_dataset(out=tmp_path / "data", seed=7, splits="train", scenes=1, targets=False)
    with pytest.raises(CimnliError, match="has 0 target images, not 3"):
        trained("neurosim-e2e", tmp_path / "data", tmp_path / "out")
    cimnli.generate_dataset(out=tmp_path / "data", seed=7, splits="train", scenes=1)
    tuned = trained("neurosim-e2e", tmp_path / "data", tmp_path / "out")
    assert changed(SHIPPED / "neurosim.safetensors", tuned) == {"change", "add"}
    assert NeuroSIME2E(tuned).card["target_images"] == 2


def test_the_papers_sizes_are_a_config_away():
    config = TrainingRequest(Path(), Path(), config="Paper").configured(Config, CONFIGS)
    assert config.renderer.refinement == (1024, 512, 256, 128, 64) and config.steps.renderer == 1_000_000
    networks = Networks(DOMAIN, config.renderer)
    with torch.no_grad():
        drawn, boxes = networks.renderer(networks.visual.connect(torch.randn(3, 256) / 16), torch.zeros(2), (64, 120))
    assert drawn.shape == (3, 120, 64) and boxes.shape == (3, 4)


def test_a_config_as_people_save_it_changes_only_what_it_states(tmp_path):
    (path := tmp_path / "mine.toml").write_bytes(
        '\ufeffAblation = "No-Change-Cycle"\r\n[Steps]\r\nadd = 7\r\n'.encode()
    )
    config = TrainingRequest(Path(), Path(), config=path, options={"renderer.batch": 2}).configured(Config, CONFIGS)
    assert (config.without("change"), config.steps.add, config.steps.change, config.renderer.batch) == (
        ("cycle",),
        7,
        1000,
        2,
    )


@pytest.mark.parametrize(
    ("model", "given", "message"),
    [
        ("neurosim", {"config": "papr"}, "did you mean paper"),
        ("neurosim", {"options": {"steps.rendrer": 1}}, "did you mean renderer"),
        ("neurosim", {"options": {"steps.add": 0}}, "steps.add"),
        ("neurosim", {"options": {"ablation": "no-cycle"}}, "no-change-cycle"),
        ("neurosim", {"weights": SHIPPED / "neurosim-e2e.safetensors"}, "does not hold the weights of neurosim"),
        ("neurosim-plus", {"options": {"ablation": "no-change-cycle"}}, "are neurosim's"),
        ("neurosim", {"weights": SHIPPED, "config": "paper"}, "already trained"),
        ("inspector", {"config": "paper"}, "one recipe"),
    ],
)
def test_a_wrong_request_is_refused_before_anything_is_written(training_data, tmp_path, model, given, message):
    with pytest.raises(CimnliError, match=message):
        cimnli.train(model, training_data, tmp_path / "out", **given)
    assert not (tmp_path / "out").exists()


def test_an_interrupted_stage_ends_with_the_same_weights(tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "_CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(loop, "_SAVING_SHARE", 1e9)

    def fitted(folder, stop_at=2.0):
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
        fitted("broken", stop_at=0.4)
    assert fitted("broken") == (fitted("whole")[0], 12)


@pytest.mark.skipif(not Path("/proc/self/maps").exists(), reason="reads Linux's list of mapped files")
def test_a_checkpoint_is_not_mapped_once_read_and_is_no_more_private_than_other_files(tmp_path):
    save_tensors(path := tmp_path / "checkpoint.safetensors", {"moments": torch.ones(10**5)}, {})
    tensors, _ = load_tensors(path)
    assert str(path) not in Path("/proc/self/maps").read_text() and tensors["moments"].sum() == 10**5
    (tmp_path / "plain").touch()
    assert path.stat().st_mode == (tmp_path / "plain").stat().st_mode


def test_a_folder_continues_only_its_own_run(weights, plus_weights, training_data, tiny):
    with pytest.raises(CimnliError, match="other train_size"):
        trained("neurosim", training_data, weights.parent, train_size=3)
    with pytest.raises(CimnliError, match="other started_from"):
        trained("neurosim-plus", training_data, plus_weights.parent)
    with pytest.raises(CimnliError, match="no split 'train'"):
        cimnli.train("neurosim", tiny, weights.parent)


def test_the_inspector_trains_within_its_minutes_on_sources_targets_and_crowds(training_data, tmp_path):
    path = cimnli.train("inspector", training_data, tmp_path, minutes=0.01)
    inspector = Inspector(DOMAIN, path)
    assert inspector.card["data"]["images"] == 20
    assert 1 <= inspector.card["steps"] < min(inspector_training.STEPS.values())
    assert load_tensors(path)[0].keys() == inspector_network(DOMAIN).state_dict().keys()
    with pytest.raises(CimnliError, match="does not hold the weights of neurosim"):
        NeuroSIM(path)


def test_the_artifact_detector_trains_and_a_judge_takes_it(training_data, tmp_path):
    cimnli.train("artifact-detector", training_data, tmp_path, minutes=0.01)
    own, shipped = (cimnli.Judge(training_data, "val", weights=weights) for weights in (tmp_path, None))
    assert own.weights_sha256[0] == shipped.weights_sha256[0] and own.weights_sha256[1] != shipped.weights_sha256[1]
    assert not own(["val_000000_0"], [own.split.image("val_000000")])[0].success


def test_an_empty_training_record_gets_a_message(training_data, tmp_path):
    (tmp_path / "training.json").touch()
    with pytest.raises(CimnliError, match=r"training\.json is empty or damaged"):
        cimnli.train("inspector", training_data, tmp_path)


@pytest.mark.parametrize("size", [(480, 320), (640, 640), (160, 120)])
def test_framing_keeps_boxes_on_their_pixels(size):
    box = (size[0] // 4, size[1] // 2, size[0] // 2, size[1] // 2 + size[0] // 4)
    image = Image.new("L", size)
    image.paste(255, box)
    [framed] = framed_boxes([box], size)
    assert framed_image(image).point(lambda v: v > 127).getbbox() == pytest.approx(framed, abs=1)
    assert framed[2:] - framed[:2] == pytest.approx([80, 80])
    assert unframed_boxes(framed, size)[0] == pytest.approx(box)
