from functools import partial
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
import scipy.linalg
import torch
from conftest import DOMAIN
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pytorch_fid import inception as pytorch_fid

import cimnli
from cimnli.eval.metrics import inception, recall, rsim
from cimnli.eval.metrics.clip import captions, direction_similarity
from cimnli.eval.metrics.frechet import frechet_distance
from cimnli.eval.metrics.hungarian import graph_ranks
from cimnli.eval.summary import estimates
from cimnli.generation.planning import sample_family
from cimnli.generation.streams import Streams
from cimnli.jobs.files import sha256
from cimnli.judge.inspector import Sighting

rngs = st.integers(0, 10**6).map(np.random.default_rng)


def test_frechet_distance_of_known_gaussians():
    a = np.array([[1.0, 0], [-1, 0], [0, 1], [0, -1]])  # covariance 2/3 I
    assert frechet_distance(a, a + np.array([3, 4])) == pytest.approx(25)
    assert frechet_distance(a, 3 * a) == pytest.approx(2 * (3 - 1) ** 2 * 2 / 3)


@given(rngs)
def test_frechet_distance_equals_the_matrix_root_formula(rng):
    a, b = (rng.normal(size=(50, 6)) @ rng.normal(size=(6, 6)) + rng.normal(size=6) for _ in range(2))
    sa, sb = np.cov(a.T), np.cov(b.T)
    expected = ((a.mean(0) - b.mean(0)) ** 2).sum() + np.trace(sa + sb - 2 * scipy.linalg.sqrtm(sa @ sb).real)
    assert frechet_distance(a, b) == pytest.approx(expected, rel=1e-5)


def test_frechet_distance_on_fewer_images_than_dimensions():
    a, b = np.random.default_rng(0).normal(size=(2, 20, 2048))
    assert 0 <= frechet_distance(a, a) < 1e-8
    assert 100 < frechet_distance(a, b) == pytest.approx(frechet_distance(b, a))


def test_recall_ranks_by_cosine_and_ties_count_against(monkeypatch):
    monkeypatch.setattr(recall, "_GALLERY_BLOCK", 2)
    gallery = np.array([[1, 0], [10, 1], [0, 1], [0, 5], [-1, 0]], np.float16)
    queries = np.array([[2, 0], [2, 0], [0, 1], [0, 0], [np.nan, 0]], np.float16)
    assert recall.ranks(queries, gallery, np.array([0, 1, 2, 0, 0])).tolist() == [1, 2, 2, 5, 5]


@given(rngs)
def test_hungarian_ranks_equal_brute_force(rng):
    kinds = rng.normal(size=(4, 5)).astype(np.float32)  # so few that there are ties
    kinds /= np.linalg.norm(kinds, axis=1, keepdims=True)
    gallery, queries = ([kinds[rng.integers(4, size=rng.integers(2, 5))] for _ in range(n)] for n in (25, 12))
    targets = rng.integers(1, 25, 12).tolist()

    def similarity(a, b):
        return max(sum(x @ y for x, y in zip(a, p, strict=True)) for p in permutations(b)) if len(a) == len(b) else -9

    expected = []
    for query, target in zip(queries, targets, strict=True):
        needed = similarity(query, gallery[target])
        rank = sum(similarity(query, graph) >= needed - 1e-5 for graph in gallery[1:])
        expected.append(min(rank, 6) if needed > -9 else 6)
    assert graph_ranks([*queries, None], gallery, [*targets, 1], [0] * 13, deepest=5).tolist() == [*expected, 6]


def seen(color, x, y):
    return Sighting({"color": color}, {}, np.zeros(2), np.array([x, y, x, y], float))


def test_rsim_by_hand():
    relational_similarity = partial(rsim.relational_similarity, size=(320, 240))
    red, blue, green = seen("red", 100, 100), seen("blue", 200, 150), seen("green", 250, 50)
    assert relational_similarity([red, blue, green], [red, blue]) == 100  # so a failed removal gets full marks
    assert relational_similarity([red, blue], [red, blue, green]) == pytest.approx(100 * 2 / 3)
    # Red crosses blue and the centre in x: 3 of the 8 entries flip.
    assert relational_similarity([seen("red", 220, 100), blue], [red, blue]) == 62.5
    assert relational_similarity([green], [red]) == relational_similarity([], [red]) == 0
    assert relational_similarity([seen("red", 250, 50), red], [red, seen("red", 250, 50)]) == 100


def test_captions_hold_the_edit_within_clips_77_tokens():
    import open_clip

    source, *targets = sample_family(DOMAIN, Streams(0, "large", 0), (13, 13), (320, 240)).scenes
    for target in targets:
        before, after = open_clip.tokenize(list(captions(source, target)))
        assert before[-1] == after[-1] == 0 and not torch.equal(before, after)


def test_clip_direction_of_an_unchanged_image_is_zero():
    images, texts = np.array([[1e-7, 0], [0.1, 0], [-0.1, 0.1]]), np.array([[2.0, 0]] * 3)
    assert direction_similarity(images, texts) == pytest.approx([0, 1, -(0.5**0.5)])


def test_intervals_resample_whole_scenes():
    hits = np.repeat(np.arange(100) % 2 * 100.0, 3)  # a scene's three edits agree, so there are 100 trials, not 300
    examples = pd.DataFrame(
        {"source": np.repeat(range(100), 3), "operation": ["add", "remove", "change"] * 100, "r1": hits}
    )
    table = estimates(examples.assign(hops=[1, 0, 2] * 100, objects=None, nameable=False), ["r1"]).set_index("slice")
    assert table.loc["all", ["value", "low", "high"]].tolist() == pytest.approx([50, 40.2, 59.8], abs=1.3)
    assert table["n"].to_dict() == {
        "all": 300, **dict.fromkeys(["add", "remove", "change", "zh", "mh", "add/1", "remove/0", "change/2"], 100),
        **dict.fromkeys(["hops/0", "hops/1", "hops/2"], 100),
        "chain/0": 200, "chain/2": 100,  # a one-hop add's chain has none
    }  # fmt: skip


def test_clean_resizing_neither_rounds_nor_aliases():
    stripes = Image.fromarray(np.tile(np.array([0, 255], np.uint8), (1196, 598))).convert("RGB")
    resized = inception.clean_resize(stripes)
    assert resized.shape == (3, 299, 299) and resized[:, :, 5:-5] == pytest.approx(127.5, abs=0.01)


def test_fid_runs_the_inception_network_from_a_local_file_or_a_download(tiny, tmp_path, monkeypatch):
    torch.manual_seed(0)
    network = pytorch_fid._inception_v3(num_classes=1008, aux_logits=False, weights=None)
    for module in network.modules():
        if isinstance(module, torch.nn.Conv2d):
            torch.nn.init.kaiming_normal_(module.weight)
    torch.save(network.state_dict(), weights := tmp_path / "random.pth")

    monkeypatch.setattr(pytorch_fid, "load_state_dict_from_url", lambda *_, **__: network.state_dict())
    image = cimnli.Split(tiny, "test").image("test_000000")
    with torch.no_grad():
        [theirs] = pytorch_fid.InceptionV3(resize_input=False, normalize_input=False).eval()(
            torch.from_numpy(inception.clean_resize(image))[None] / 128 - 1
        )
        ours = inception.Inception(network.state_dict(), torch.device("cpu"))([image])
    assert theirs.std() > 0 and ours == pytest.approx(theirs.flatten(1).numpy(), rel=1e-4, abs=1e-6)

    def fid(model, **options):
        run = cimnli.evaluate(model, data=tiny, out=tmp_path / model, metrics="fid,l1", limit=3, **options)
        assert run.value("l1") is not None
        return run.value("fid"), run.summary["note"].iloc[0]

    value, note = fid("copy", inception_weights=weights)
    assert value is None and "SHA-256 differs" in note  # other weights never print under FID's name

    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "torch"))
    monkeypatch.setattr(inception, "URL", (tmp_path / "absent.pth").as_uri())
    value, note = fid("copy")
    assert value is None and "--inception-weights" in note

    monkeypatch.setattr(inception, "SHA256", sha256(weights))
    value, note = fid("copy", inception_weights=weights)
    assert value > 0.01 and "on 3 images" in note
    assert fid("copy") == (value, note)  # a later run without the weights loses nothing
    monkeypatch.setattr(inception, "URL", weights.as_uri())
    assert fid("oracle")[0] == pytest.approx(0, abs=1e-3)
