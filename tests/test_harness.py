import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from conftest import contents
from PIL import ImageOps

import cimnli
from cimnli import CimnliError, Refusal

EDITOR = """
import os
from pathlib import Path
from PIL import ImageOps
from helper import BITS

def edit(image, text, shift=0):
    log = Path(__file__).with_name("calls.log")
    with log.open("a") as file:
        file.write(text + "\\n")
    if len(log.read_text().splitlines()) == int(os.environ.get("DIE_AT", 0)):
        os._exit(9)
    return ImageOps.posterize(image, BITS + shift)

class FromWeights:
    def __init__(self, weights, device):
        self.bits = int(Path(weights).read_text())
    def __call__(self, image, text):
        return edit(image, text, self.bits - BITS)
"""


@pytest.fixture
def evaluate(tiny, tmp_path):
    return lambda model, **options: cimnli.evaluate(
        model, **{"data": tiny, "out": tmp_path / "run", "metrics": "l1"} | options
    )


@pytest.fixture
def editor(tmp_path, monkeypatch):
    """A user's model in a file, and a function that counts its calls so far."""
    (tmp_path / "code").mkdir()
    (tmp_path / "code/mine.py").write_text(EDITOR)
    (tmp_path / "code/helper.py").write_text("BITS = 4")
    monkeypatch.setattr(sys, "path", sys.path.copy())
    yield f"{tmp_path}/code/mine.py", lambda: len((tmp_path / "code/calls.log").read_text().splitlines())
    for name in ("helper", "mine"):
        sys.modules.pop(name, None)


def test_oracle_and_copy_bound_the_metrics(data, tmp_path):
    oracle, copy = (cimnli.evaluate(model, data=data, out=tmp_path / model, limit=6) for model in ("oracle", "copy"))
    assert [oracle.value(m) for m in ("r1", "r3", "success", "rsim", "l1")] == [100, 100, 100, 100, 0]
    assert [oracle.value("clip_i"), oracle.value("fd_dino")] == pytest.approx([1, 0], abs=1e-3)
    assert oracle.value("clip_dir") > 0.05
    assert [copy.value(m) for m in ("r1", "edit_made", "rest_kept", "success", "clip_dir")] == [0, 0, 100, 0, 0]
    assert copy.value("fd_dino") > 1 and copy.value("rsim", "remove") == 100 > copy.value("rsim", "add")

    summary = copy.summary.set_index(["slice", "metric"])
    assert list(copy.summary) == ["slice", "metric", "value", "low", "high", "n", "note"]
    assert list(copy.examples)[:4] == ["id", "source", "operation", "hops"]
    assert copy.value("retrieval_r1") is None and "not a retriever" in summary.loc[("all", "retrieval_r1"), "note"]
    assert copy.value("fid") is None and "not computed" in summary.loc[("all", "fid"), "note"]
    assert np.isnan(summary.loc[("all", "fd_dino"), "low"]) and ("add", "fd_dino") not in summary.index


def test_a_model_is_given_the_source_and_the_text_alone(evaluate, tiny):
    given = []
    evaluate(lambda *arguments: given.append(arguments) or arguments[0], limit=4)
    split = cimnli.Split(tiny, "test")
    assert [(image.tobytes(), text) for image, text in given] == [
        (split.image(i.source).tobytes(), i.text) for i in split.instructions[:4]
    ]
    assert not any(hasattr(image, "filename") or image.info for image, _ in given)


def test_the_gallery_ignores_the_limit(evaluate, tiny):
    split = cimnli.Split(tiny, "test")
    run = evaluate(lambda image, text: split.image("test_000011_0"), metrics="r1,r3", limit=1)
    assert run.value("r3") == 0  # in a gallery of this example's two images it would be 100


def test_failures_are_listed_misses_and_only_errors_are_tried_again(evaluate, tiny):
    split, calls = cimnli.Split(tiny, "test"), []
    targets = {i.text: i.target for i in split.instructions}
    texts = list(targets)

    def model(image, text):
        calls.append(text)
        if text == texts[0]:
            raise Refusal("=too hard")
        if text == texts[1] and calls.count(text) == 1:
            raise MemoryError("out of memory")
        return {texts[2]: image.point(lambda v: 0), texts[3]: "a path"}.get(text) or split.image(targets[text])

    run = evaluate(model, metrics="r1,l1", limit=8, version="1")
    assert run.examples["failure"].tolist()[:5] == [
        "refused: =too hard",
        "raised: MemoryError: out of memory",
        "black image",
        "raised: TypeError: the model returned a str, not a PIL image",
        "",
    ]
    assert (run.value("r1"), run.record.failures) == (50, 4)
    grey = np.abs(np.asarray(split.image(targets[texts[0]]), float) - 128).mean() / 255
    assert run.examples["l1"][0] == pytest.approx(grey, abs=1e-6)
    assert evaluate(model, metrics="r1", limit=8, version="1").value("r1") == 62.5
    assert calls[8:] == [texts[1], texts[3]]


def test_batches_get_a_seed_for_each_example_and_one_error_spoils_no_other(evaluate, tiny):
    bad = cimnli.Split(tiny, "test").instructions[2].text

    class Batched:
        def __init__(self, batch_size):
            self.batch_size, self.seeds = batch_size, {}

        def edit_batch(self, images, texts, seeds):
            self.seeds |= zip(texts, seeds, strict=True)
            if bad in texts:
                raise ValueError("bad")
            return images

    models = Batched(8), Batched(3), Batched(8)
    for model, seed in zip(models, (0, 0, 1), strict=True):
        assert evaluate(model, limit=9, seed=seed).record.failures == 1
    assert models[0].seeds == models[1].seeds != models[2].seeds
    assert len(set(models[0].seeds.values())) == 9


def test_a_killed_run_continues_and_a_new_metric_needs_no_predictions(evaluate, editor, tiny, tmp_path, monkeypatch):
    file, calls = editor
    script = f"import cimnli; cimnli.evaluate('{file}:edit', data='{tiny}', out='{tmp_path}/run', metrics='l1')"
    with monkeypatch.context() as patch:
        patch.setenv("DIE_AT", "10")
        assert subprocess.run([sys.executable, "-c", script], capture_output=True).returncode == 9
    with pytest.raises(CimnliError, match="unfinished"):
        cimnli.open_run(tmp_path / "run")
    l1 = evaluate(f"{file}:edit").value("l1")
    assert calls() == 37
    again = evaluate(f"{file}:edit", metrics="r1")
    assert calls() == 37 and again.value("l1") == l1 and again.value("r1") is not None


@pytest.mark.parametrize("change", ["option", "code", "helper", "weights", "data", "wording"])
def test_nothing_is_reused_once_something_has_changed(evaluate, editor, training_data, tmp_path, change):
    file, calls = editor
    (weights := tmp_path / "bits.txt").write_text("4")
    model, options = (f"{file}:FromWeights", {"weights": weights}) if change == "weights" else (f"{file}:edit", {})
    evaluate(model, limit=2, **options)
    evaluate(model, limit=2, **options)
    first = contents(tmp_path / "run")
    assert calls() == 2

    if change in ("code", "helper"):
        with Path(file).with_stem("mine" if change == "code" else change).open("a") as source:
            source.write("\nBITS = 2")
    weights.write_text("2")
    others = {
        "option": {"options": {"shift": 1}},
        "data": {"data": training_data, "split": "val"},
        "wording": {"wording": "direct"},
    }
    evaluate(model, limit=2, **options | others.get(change, {}))
    assert calls() == 4
    assert (contents(tmp_path / "run/predictions") != contents(tmp_path / "run/superseded/1/predictions")) == (
        change != "wording"
    )
    assert contents(tmp_path / "run/superseded/1") == first


@pytest.mark.parametrize(
    "code",
    [
        "p = SimpleNamespace(parts={'unet': [torch.load(os.environ['CKPT'])]})\nlevel = lambda: p.parts['unet'][0]",
        "level = (lambda held: lambda: held)(torch.load(os.environ['CKPT']))",
        "level = lambda: torch.load('checkpoints/last.pt')",
    ],
)
def test_retrained_weights_are_noticed_wherever_the_model_keeps_them(evaluate, tmp_path, monkeypatch, code):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CKPT", "checkpoints/last.pt")
    monkeypatch.setattr(sys, "path", sys.path.copy())
    for folder in ("checkpoints", "plain_folder", "json"):  # none has an __init__.py, and one is named like an import
        (tmp_path / folder).mkdir()
    (tmp_path / "plain_folder/part.py").write_text("from types import SimpleNamespace")
    (tmp_path / "held.py").write_text(
        f"import json, os, torch\nfrom plain_folder.part import SimpleNamespace\n{code}\n"
        "def edit(image, text):\n    return image.point([int(level())] * 768)"
    )
    identities = []
    for level in (120.0, 250.0):
        torch.save(torch.tensor(level), "checkpoints/last.pt")
        runs = [evaluate("held.py:edit", limit=1) for _ in range(2)]
        identities.append({run.record.model.identity for run in runs})
        assert (runs[1].value("l1") > 0.3) == (level == 250)
    assert [len(each) for each in identities] == [1, 1]


def test_a_model_in_memory_is_never_taken_for_the_last_one(evaluate):
    def made(bits):
        return lambda image, text: ImageOps.posterize(image, bits)

    assert evaluate(made(1), limit=2).value("l1") > 5 * evaluate(made(8), limit=2).value("l1")


def test_a_module_beside_the_caller_and_an_entry_point(evaluate, editor, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path / "code")
    by_module = evaluate("mine:edit", limit=2)
    (metadata := tmp_path / "code/mine-1.0.dist-info").mkdir()
    (metadata / "METADATA").write_text("Name: mine\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text("[cimnli.models]\nposter = mine:edit\n")
    by_name = evaluate("Poster", limit=2, out=tmp_path / "other")
    assert (by_module.record.model.name, by_name.record.model.name) == ("mine.edit", "poster")
    assert by_module.value("l1") == by_name.value("l1") > 0.01


def test_dask_gives_the_local_predictions(evaluate, editor, tmp_path, cluster):
    evaluate(f"{editor[0]}:edit", limit=6)
    evaluate(f"{editor[0]}:edit", limit=6, out=tmp_path / "spread", scheduler=cluster.scheduler_address)
    assert contents(tmp_path / "spread/predictions") == contents(tmp_path / "run/predictions")
    assert editor[1]() == 12


def test_a_retriever_leaves_out_the_querys_own_source(evaluate):
    class ImageOnly:
        def embed_image(self, image):
            pixels = np.asarray(image, float).ravel()
            return pixels - pixels.mean()

        def embed_query(self, image, text):
            return self.embed_image(image)

    run = evaluate(ImageOnly(), metrics="retrieval_r1,retrieval_r3,r1")
    # It finds one of the source's three targets, whatever the text says.
    assert (run.value("retrieval_r1"), run.value("retrieval_r3")) == (pytest.approx(100 / 3, abs=0.01), 100)
    assert run.value("r1") is None


def test_direct_wording_is_compared_on_the_examples_that_have_both(evaluate, tiny, tmp_path):
    split, texts = cimnli.Split(tiny, "test"), []
    worded = [i for i in split.instructions if i.direct_text]
    assert 0 < len(worded) < 36
    direct = evaluate(lambda image, text: texts.append(text) or image, wording="direct", out=tmp_path / "direct")
    assert texts == [i.direct_text for i in worded]

    table = cimnli.compare(direct.folder, evaluate("oracle").folder).iloc[0]
    assert (table["n"], table["a"], table["b"], table["difference"]) == (
        len(worded),
        direct.value("l1"),
        0,
        direct.value("l1"),
    )
    assert 0 < table["low"] < table["difference"] < table["high"]


def test_compare_is_paired_and_refuses_other_data(evaluate, data, tmp_path):
    a, b = (evaluate("copy", out=tmp_path / name).folder for name in "ab")
    assert (cimnli.compare(a, b)[["difference", "low", "high"]].fillna(0) == 0).all(axis=None)
    with pytest.raises(CimnliError, match="different data"):
        cimnli.compare(a, evaluate("copy", data=data).folder)
    record = json.loads((b / "run.json").read_text())
    (b / "run.json").write_text(json.dumps(record | {"metrics": {"version": 0}}))
    with pytest.raises(CimnliError, match="different versions"):
        cimnli.compare(a, b)


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        ("nuerosim", {}, "did you mean neurosim"),
        ("copy", {"metrics": "r1,sucess"}, "did you mean success"),
        ("copy", {"split": "large"}, "no split 'large', only test"),
        ("copy", {"limit": 0}, "--limit"),
        ("copy", {"weights": "x"}, "takes no weights"),
        ("neurosim", {"weights": __file__}, "not a cimnli weights file"),
        ("absent.py:edit", {}, "no file absent.py"),
        ("absent_module:edit", {}, "Could not import"),
        ("json:laods", {}, "did you mean loads"),
        (None, {}, "either --model or --predictions"),
    ],
)
def test_a_mistake_is_named_and_leaves_no_run(evaluate, tmp_path, model, options, message):
    with pytest.raises(CimnliError, match=message):
        evaluate(model, **options)
    assert not (tmp_path / "run").exists()
