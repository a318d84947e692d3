import json
import random

import numpy as np
import pytest
import torch
from conftest import contents
from PIL import Image

import cimnli
from cimnli import CimnliError, Refusal
from cimnli.eval.scoring import BUILT_IN


def test_oracle_and_copy_bound_the_metrics(data, tmp_path):
    options = {"data": data, "limit": 6, "metrics": BUILT_IN}
    oracle, copy = (cimnli.evaluate(model, out=tmp_path / model, **options) for model in ("oracle", "copy"))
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
        "raised: CimnliError: There is no image a path. Check the path.",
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


@pytest.mark.parametrize("workers", [1, 3])
def test_a_model_that_keeps_raising_stops_the_run_and_what_is_done_is_kept(evaluate, tmp_path, workers):
    calls, broken = [], True

    def model(image, text):
        calls.append(text)
        if broken and len(calls) > 4:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return image

    with pytest.raises(CimnliError, match=r"5 examples in a row.*CUDA out of memory"):
        evaluate(model, version="1", workers=workers)
    with pytest.raises(CimnliError, match="unfinished"):
        cimnli.open_run(tmp_path / "run")
    made, broken = len(calls), False
    assert made < 9 + 3 * workers
    assert evaluate(model, version="1").record.failures == 0 and len(calls) - made == 36 - 4


def test_a_model_that_raises_on_all_of_a_few_examples_gets_no_score(evaluate):
    with pytest.raises(CimnliError, match="ZeroDivisionError"):
        evaluate(lambda image, text: 1 / 0, limit=2)


def test_missing_images_are_counted_wherever_the_score_appears(evaluate, tiny, tmp_path):
    bad = cimnli.Split(tiny, "test").instructions[1].text
    run = evaluate(lambda image, text: 1 / 0 if text == bad else image, limit=4, train_size=0, metrics="r1")
    assert run.value("no_image") == 25 and run.record.failure_kinds == {"raised": 1}
    assert "missing outputs<dd><b>1</b>" in (run.folder / "report.html").read_text()
    assert "1 " in cimnli.tables(run.folder, tmp_path / "tables")["table2"]["note"][0]
    compared = cimnli.compare(run.folder, evaluate("copy", out=tmp_path / "copy", metrics="r1").folder)
    assert compared.query("metric == 'no_image' and slice == 'all'")["difference"].tolist() == [25]


def test_a_failed_batch_costs_at_most_that_batch(evaluate, tiny):
    bad, calls = cimnli.Split(tiny, "test").instructions[6].text, []

    class Batched:
        def edit_batch(self, images, texts, seeds):
            calls.extend(texts)
            return [1 / 0 if text == bad else image for image, text in zip(images, texts, strict=True)]

    class Yielding:
        def edit_batch(self, images, texts, seeds):
            for image, text in zip(images, texts, strict=True):
                calls.append(text)
                yield 1 / 0 if text == bad else image

    for model, wasted in ((Batched(), 8), (Yielding(), 1)):
        calls.clear()
        assert evaluate(model).record.failures == 1 and len(calls) == 36 + wasted


@pytest.mark.parametrize(
    "draw", [random.random, np.random.rand, lambda: torch.rand(()).item()], ids=["Python", "NumPy", "torch"]
)
def test_the_seed_reaches_a_plain_function_and_leaves_the_callers_generator_alone(evaluate, draw):
    def drawn(**options):
        numbers = []
        evaluate(lambda image, text: numbers.append(draw()) or image, limit=3, **options)
        return numbers

    first, after_first = drawn(), draw()
    assert first == drawn() != drawn(seed=1) and len(set(first)) == 3
    drawn()
    assert draw() != after_first


def test_a_card_is_read_as_people_write_it(evaluate):
    def model(image, text):
        return image

    model.card = {"Supervision": "Weak", "train size": "5400", "mine": [1]}
    record = evaluate(model, limit=1).record.model
    assert (record.supervision, record.train_size, record.card.details) == ("weak", 5400, {"mine": [1]})


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"card": {"supervision": "some"}}, "supervision"),
        ({"card": {"train_size": -1}}, "train_size"),
        ({"card": "mine"}, "Make it a dict"),
        *(({"batch_size": size}, "batch_size") for size in (0, -2, None, 2.5, "many")),
    ],
)
def test_a_bad_card_or_batch_size_is_refused_in_one_line(evaluate, members, message):
    model = type("Model", (), members | {"edit_batch": lambda self, images, texts, seeds: images})()
    with pytest.raises(CimnliError, match=message) as refused:
        evaluate(model)
    assert "\n" not in str(refused.value)


@pytest.mark.parametrize(
    "damage", [lambda old: b"", lambda old: old[:200], lambda old: old[:128].ljust(len(old), b"\0")]
)
def test_a_damaged_feature_cache_is_computed_again(evaluate, tmp_path, monkeypatch, tiny, damage):
    monkeypatch.setenv("CIMNLI_CACHE", str(tmp_path / "cache"))
    assert evaluate("oracle", metrics="r1", limit=2).value("r1") == 100
    caches = list((tmp_path / "cache").rglob("*.npy"))
    assert caches
    for cache in caches:
        cache.write_bytes(damage(cache.read_bytes()))
    assert evaluate("oracle", metrics="r1", limit=2, out=tmp_path / "again").value("r1") == 100


def test_the_record_says_how_the_predictions_arrived_and_how_recall_was_counted(evaluate):
    run = evaluate(lambda image, text: image.resize((200, 150)), metrics="r1", limit=2)
    record = json.loads((run.folder / "run.json").read_text())
    assert (record["predictions"]["formats"], record["predictions"]["sizes"]) == ({"PNG": 2}, {"200x150": 2})
    assert "5%" in record["predictions"]["alignment"]
    recall = record["metrics"]["r1"]["settings"]
    assert recall["gallery_size"] == 48 and "ties count against" in recall["ties"]
    assert {Image.open(path).size for path in (run.folder / "predictions").iterdir()} == {(200, 150)}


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
    (b / "run.json").write_text(json.dumps(record | {"metrics": {"l1": {"version": 0}}}))
    with pytest.raises(CimnliError, match="different versions"):
        cimnli.compare(a, b)


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        ("nuerosim", {}, "did you mean neurosim"),
        ("copy", {"metrics": "r1,sucess"}, "did you mean success"),
        ("copy", {"split": "large"}, "no split 'large', only test"),
        ("copy", {"limit": 0}, "--limit"),
        ("copy", {"train_size": -5}, "--train-size can't be -5"),
        ("copy", {"supervision": "week"}, "did you mean weak"),
        ("copy", {"samples": 0}, "--samples"),
        ("copy", {"workers": 10**6}, "--workers"),
        ("copy", {"prompt": "Edit this."}, "where the instruction goes"),
        ("copy", {"device": "cuda:7"}, "cuda"),
        ("copy", {"limt": 3}, "did you mean limit"),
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
