"""What TIM-GAN, GeNeVA and the retrieval models share: training, loading, configs and shipped weights."""

import string
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
import torch
from conftest import changed

import cimnli
from cimnli import CimnliError, Refusal
from cimnli.baselines.bert import Bert, BertConfig
from cimnli.learning import loop
from cimnli.learning.cache import Cache
from cimnli.learning.request import TrainingRequest, published_config
from cimnli.learning.weights import load_tensors, save_weights
from cimnli.models.registry import load_registered

RETRIEVERS = ["tirg", "concat", "image-only", "text-only"]
SMALL = {
    "timgan": {
        "size": [48, 36], "window": [32, 32], "gan_from": 0.0,
        "widths": {"encoder": [4, 8, 8], "where": 8, "text": 16, "discriminator": [4, 4, 4, 4]},
        "autoencoder": {"steps": 3, "batch": 2}, "operator": {"steps": 4, "batch": 4},
    },
    "geneva": {
        "size": [32, 32], "steps": 4, "batch": 4,
        "widths": {"sentence": 8, "condition": 8, "image": [4] * 3, "generator": [8] * 5, "discriminator": [4] * 6},
    },
    **{name: {"size": [64, 48], "steps": 3, "batch": 8, "width": 32} for name in RETRIEVERS},
}  # fmt: skip


@pytest.fixture(scope="module")
def bert(tmp_path_factory):
    """A real BERT, tiny and with random weights, that spells every word."""
    from transformers import BertConfig, BertModel, BertTokenizer

    folder, letters = tmp_path_factory.mktemp("bert"), string.ascii_lowercase
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *".,;", *letters, *(f"##{letter}" for letter in letters)]
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2, "num_hidden_layers": 1}
    BertModel(BertConfig(vocab_size=len(tokens), **sizes)).save_pretrained(folder)
    BertTokenizer(vocab={token: i for i, token in enumerate(tokens)}).save_pretrained(folder)
    return {"name": str(folder), "layers": 1}


@pytest.fixture
def trained(bert, training_data, tmp_path):
    def train(model, out="out", options=(), **given):
        small = SMALL[model] | ({} if model in RETRIEVERS else {"bert": bert}) | dict(options)
        return cimnli.train(model, training_data, tmp_path / out, device="cpu", options=small, **given)

    return train


@pytest.mark.parametrize("config", ["cpu", "paper"])
@pytest.mark.parametrize("model", ["timgan", "geneva"])
def test_an_editor_trains_and_its_seed_alone_decides_its_noise(trained, split, model, config):
    whole = {"window": [48, 36]} if (model, config) == ("timgan", "paper") else {}
    editor = load_registered("factory", model)(trained(model, config=config, options=whole).parent)
    assert (editor.card["train_size"], editor.card["reduced"]) == (12, True)
    image, texts = split.image("test_000000"), ["Remove the cube.", "Make the red ball left of the cube large."]
    first, again, reseeded, reworded = editor.edit_batch([image] * 4, [texts[0]] * 3 + texts[1:], [1, 1, 2, 1])
    assert first.size == image.size and first == again != reseeded and first != reworded
    for text in ("", "a " * 600):
        with pytest.raises(Refusal, match="1 to 510 tokens"):
            editor(image, text)


@pytest.mark.parametrize("model", ["timgan", "geneva", "tirg"])
def test_an_interrupted_baseline_ends_with_the_same_weights(trained, monkeypatch, model):
    whole, reseed = trained(model, "whole"), loop.Stage.reseed

    def interrupt(stage, moment):
        if moment == 2 and stage.name != "autoencoder":
            raise KeyboardInterrupt
        reseed(stage, moment)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(loop, "_CHECKPOINT_SECONDS", 0)
        patch.setattr(loop, "_SAVING_SHARE", 1e9)
        patch.setattr(loop.Stage, "reseed", interrupt)
        trained(model, "broken")
    assert not changed(whole, trained(model, "broken"))
    assert sorted(path.name for path in whole.parent.glob("[!.]*")) == ["checkpoints", whole.name, "training.json"]


def test_timgans_second_stage_trains_all_but_the_encoder(trained):
    short = trained("timgan", "short", {"operator": {"steps": 1, "batch": 4}})
    assert changed(short, trained("timgan")) == {"decoder", "heads", "where", "how"}


@pytest.mark.parametrize("model", RETRIEVERS)
def test_a_retriever_learns_its_triplets_as_far_as_its_input_allows(trained, training_data, tmp_path, model):
    weights = trained(model, options={"steps": 80, "rate": 5e-3})
    run = cimnli.evaluate(model, weights=weights, data=training_data, split="train", out=tmp_path / "run")
    best = 100 / 3 if model == "image-only" else 100  # without the text, a source's three edits are one query
    assert run.value("retrieval_r1") == pytest.approx(best, abs=0.1)
    assert run.value("r1") is None


def test_the_published_retrieval_recipe_tunes_the_backbone(trained):
    once, twice = (trained("tirg", str(n), {"steps": n, "stages": 1}, config="paper") for n in (1, 2))
    assert changed(once, twice) == {"backbone", "image", "text", "compose", "scale"}


def test_minutes_bound_the_training_and_the_tables_show_a_reduced_model(trained, tiny, tmp_path):
    weights = trained("concat", options={"steps": 10**6}, minutes=0.005, train_size=5)
    run = cimnli.evaluate("concat", weights=weights, data=tiny, out=tmp_path / "run", limit=3)
    assert run.record.model.card.details["config"]["width"] == 32 and run.record.model.card.training_minutes > 0
    table = cimnli.tables(run.folder, tmp_path / "tables")["table4"]
    assert table.loc[0, ["model", "train_size", "config"]].tolist() == ["concat", 5, "reduced"]
    assert table.query("origin == 'paper'")["config"].isna().all()
    assert "reduced model" in (run.folder / "report.html").read_text()


@pytest.mark.parametrize("package", ["timgan", "geneva", "retrieval", "ip2p"])
def test_only_the_papers_config_counts_as_published(package):
    module = import_module(f"cimnli.baselines.{package}.config")
    for name in ("cpu", "paper"):
        config = TrainingRequest(Path(), Path(), config=name).configured(module.Config, module.CONFIGS)
        assert (config.model_dump(mode="json") == published_config(module.CONFIGS)) == (name == "paper")


def test_the_published_config_is_reduced_only_if_minutes_cut_it_short(trained, tiny, tmp_path, monkeypatch):
    config = load_tensors(trained("concat"))[1]["config"]
    monkeypatch.setattr("cimnli.baselines.training_run.published_config", lambda folder: config)
    assert load_tensors(trained("concat", "short", minutes=1e-6))[1]["reduced"]
    run = cimnli.evaluate("concat", weights=trained("concat"), data=tiny, out=tmp_path / "run", limit=3)
    assert cimnli.tables(run.folder, tmp_path / "tables")["table4"].loc[0, "config"] == "published"


def test_published_epochs_follow_the_number_of_triplets():
    for package, stage, steps in [("timgan", "operator", 60 * 5400 / 16), ("geneva", "gan", 200 * 5400 / 32)]:
        module = import_module(f"cimnli.baselines.{package}.config")
        config = TrainingRequest(Path(), Path(), config="paper").configured(module.Config, module.CONFIGS)
        assert [config.budgets(triplets)[stage][0] for triplets in (5400, 54000)] == [steps, 10 * steps]


def test_a_batch_norms_variance_outlives_saving(tmp_path):
    norm = torch.nn.BatchNorm1d(2)
    norm.running_var[:] = torch.tensor([1e-9, 1e6])
    save_weights(tmp_path / "norm.safetensors", norm, {})
    assert torch.equal(load_tensors(tmp_path / "norm.safetensors")[0]["running_var"], norm.running_var)


@pytest.mark.parametrize(
    ("model", "given", "message"),
    [
        ("timgan", {"options": {"window": [200, 40]}}, "must fit"),
        ("timgan", {"options": {"norm": "instance"}}, "whole frame"),
        ("timgan", {"weights": "mine.safetensors"}, "trains from scratch"),
        ("timgan", {"options": {"bert.name": "./nowhere"}}, "Could not load ./nowhere"),
        ("geneva", {"options": {"size": [100, 100]}}, "multiple of 32"),
        ("geneva", {"options": {"classes": ["colr"]}}, "did you mean color"),
        ("geneva", {"train_size": 13}, "between 1 and 12"),
        ("tirg", {"train_size": 1}, "2 or more"),
        ("tirg", {"minutes": 0}, "more than 0"),
    ],
)
def test_a_wrong_request_is_refused_before_anything_is_written(training_data, tmp_path, model, given, message):
    with pytest.raises(CimnliError, match=message):
        cimnli.train(model, training_data, tmp_path / "out", **given)
    assert not (tmp_path / "out").exists()


def test_bert_drops_its_markers_ignores_padding_and_invents_no_layers(bert):
    network = Bert(BertConfig(**bert))
    alone, padded = network(["a b"]), network(["a b", "a b c d"])
    assert padded.present.tolist() == [[True, True, False, False], [True] * 4]
    assert torch.allclose(alone.features[0], padded.features[0, :2], atol=1e-5) and not padded.features[0, 2:].any()
    with pytest.raises(CimnliError, match="not a BERT of 2 layers"):
        Bert(BertConfig(**bert | {"layers": 2}))


def test_caches_that_share_a_file_compute_each_tensor_once(tmp_path):
    calls = []
    with (tmp_path / "scratch").open("w+b") as file:
        ramps = Cache(file, lambda n: calls.append(n) or torch.arange(2 * n).view(2, n).T)
        halves = Cache(file, lambda n: torch.full((n,), n / 2).half())
        for n in (3, 1, 3, 2, 1):
            assert torch.equal(ramps(n), torch.arange(2 * n).view(2, n).T) and halves(n).tolist() == [n / 2] * n
    assert calls == [3, 1, 2]


def test_the_shipped_baselines_are_small_and_saw_all_of_small():
    files = list(Path(cimnli.__file__).with_name("baselines").rglob("*.safetensors"))
    cards = [load_tensors(file)[1] for file in files]
    assert {card["model"] for card in cards} == set(SMALL) and sum(file.stat().st_size for file in files) < 16e6
    assert all(card["train_size"] == 5400 and card["reduced"] for card in cards)
    with pytest.raises(CimnliError, match="does not hold the weights of concat"):
        load_registered("factory", "concat")(next(file for file in files if file.stem == "tirg"))


@pytest.mark.parametrize("model", ["timgan", "geneva"])
def test_a_shipped_editor_keeps_the_scene_and_draws_what_the_text_says(model, split):
    """Removing an object and adding one must give other pictures: a copy of the source would not."""
    editor = load_registered("factory", model)()
    add, remove, _ = split.instructions[:3]
    source = split.image(add.source)
    outputs = editor.edit_batch([source] * 2, [add.text, remove.text], [0, 0])
    added, removed, own, other = (np.asarray(each, float) for each in (*outputs, source, split.image("test_000001")))
    assert np.abs(added - removed).max() > 20
    assert np.abs(removed - own).mean() < np.abs(removed - other).mean() / 2


@pytest.mark.parametrize(
    ("model", "metric", "blind"), [("timgan", "r1", "copy"), ("tirg", "retrieval_r1", "image-only")]
)
def test_a_shipped_baseline_beats_one_that_reads_no_text(data, tmp_path, model, metric, blind):
    run, floor = (cimnli.evaluate(name, data=data, out=tmp_path / name, metrics=metric) for name in (model, blind))
    assert run.record.failures == 0 and run.value(metric) > floor.value(metric)
