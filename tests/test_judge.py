"""The shipped judge on real renders. `benchmarks/inspector.py` has the rates; these hold each kind of behaviour."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from damage import BOTCHES, Case, ghost
from habits import HABITS, from_array, reframed, share_cut
from PIL import Image, ImageFilter

import cimnli
from cimnli import CimnliError
from cimnli.datasets.storage.clevr import read_scenes
from cimnli.generation.official import fit_camera
from cimnli.judge.error_rates import error_rates
from cimnli.judge.faults import FaultKind
from cimnli.judge.registration import Registration
from cimnli.judge.verdict import VERSION


@pytest.fixture(scope="module")
def judge(data):
    return cimnli.Judge(data=data, split="test")


@pytest.fixture(scope="module")
def cases(split):
    return [Case(split, instruction) for instruction in split.instructions]


def verdicts(judge, pairs):
    return judge([case.instruction.id for case, _ in pairs], [image for _, image in pairs])


def rng(seed=0):
    return np.random.default_rng(seed)


def test_a_target_is_accepted_for_its_own_instruction_only(judge, split):
    for instruction in split.instructions:
        family = [name for name in split.scene_ids if name.startswith(instruction.source)]
        found = judge([instruction.id] * len(family), [split.image(name) for name in family])
        assert [name for name, verdict in zip(family, found, strict=True) if verdict.success] == [instruction.target]
        assert (found[0].edit_made, found[0].rest_kept, found[0].score) == (False, True, 0)  # the source


@pytest.mark.parametrize("habit", HABITS)
def test_an_editors_habit_spares_right_edits_and_passes_no_unedited_source(judge, cases, habit):
    def after_it(part):
        outputs = [(case, HABITS[habit](from_array(getattr(case, part)), rng(k))) for k, case in enumerate(cases[:6])]
        return [(case, output.image) for case, output in outputs if share_cut(output.window, case.scenes) < 1e-6]

    right = after_it("target")
    found = zip(right, verdicts(judge, right), strict=True)
    rejected = [(case.instruction.source, verdict.reason) for (case, _), verdict in found if not verdict.success]
    # One scene has a half-hidden ball. Whether one or two of its edits fail depends on the machine.
    assert len(rejected) <= min(2, len(right) - 1) and len({source for source, _ in rejected}) <= 1, rejected
    assert {verdict.score for verdict in verdicts(judge, after_it("source"))} == {0}


@pytest.mark.parametrize("botch", BOTCHES)
def test_a_botch_is_no_success(judge, cases, botch):
    made = [(case, BOTCHES[botch](case, rng(k))) for k, case in enumerate(cases)]
    found = verdicts(judge, [(case, from_array(pixels)) for case, pixels in made if pixels is not None])
    assert found and all(verdict.score < 1 and not verdict.success for verdict in found)


def test_shift_and_zoom_are_measured(judge, cases):
    """Closely as a rule. A fit may stop a pixel or two short, as the first of these does."""
    draws = [(4, 0.0078, -0.0449, 0.8906)]
    draws += [(k % len(cases), *rng(k).uniform([-0.045, -0.045, 0.86], [0.045, 0.045, 1.14])) for k in range(36)]
    errors = []
    for number, across, down, zoom in draws:
        output = reframed(from_array(cases[number].target), rng(), shift=(across / zoom, down / zoom), zoom=zoom).image
        found = judge.sources.align(cases[number].instruction.source, output)
        assert found.fault is None
        shift = max(abs(across), abs(down)) / max(1, zoom)
        errors.append([abs(found.shift - 100 * shift), abs(found.zoom - 100 * (zoom - 1))])
    assert (np.percentile(errors, 90, axis=0) < 0.5).all() and (np.max(errors, axis=0) < [1, 2.5]).all()


def test_a_blurred_output_is_searched_for_only_if_it_has_moved(judge, cases, monkeypatch):
    searches, search = [], Registration._search
    monkeypatch.setattr(Registration, "_search", lambda *given: searches.append(1) or search(*given))
    source = cases[0].instruction.source
    blurred = from_array(cases[0].target).filter(ImageFilter.GaussianBlur(3))
    assert abs(judge.sources.align(source, blurred).zoom) < 2 and not searches
    zoomed = reframed(blurred, rng(), shift=(0.04, 0.04), zoom=1.12).image
    assert judge.sources.align(source, zoomed).zoom == pytest.approx(12, abs=2) and searches


def test_the_judge_leaves_the_callers_threads_as_they_were(judge, cases):
    def in_a_new_thread():
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(torch.get_num_threads).result()

    before = torch.get_num_threads(), in_a_new_thread()
    verdicts(judge, [(case, from_array(case.target)) for case in cases[:6]])
    assert (torch.get_num_threads(), in_a_new_thread()) == before


@pytest.mark.parametrize(
    ("spoil", "kind"),
    [
        (lambda image: reframed(image, rng(), shift=(0.1, 0)).image, FaultKind.SHIFT_PAST_LIMIT),
        (lambda image: reframed(image, rng(), zoom=0.75).image, FaultKind.ZOOM_PAST_LIMIT),
        (lambda image: image.resize((900, 300)), FaultKind.SHAPE_PAST_LIMIT),
        (lambda image: image.point(lambda level: level * 0.35), FaultKind.TONE_PAST_LIMIT),
        (lambda image: Image.new("RGB", image.size, "gray"), FaultKind.LOST_SCENE),
    ],
)
def test_past_a_limit_the_verdict_says_which(judge, cases, spoil, kind):
    found = verdicts(judge, [(case, spoil(from_array(case.target))) for case in cases[::3]])
    assert {(verdict.faults[0].kind, verdict.score) for verdict in found} == {(kind, 0)}


def test_a_crop_that_cuts_an_object_says_which(judge, cases):
    case = max(cases, key=lambda case: len(case.scenes[0].objects))
    boxes = np.array([thing.box for thing in case.scenes[0].objects])
    leftmost = int(boxes[:, 0].argmin())
    cropped = from_array(case.target).crop((int(boxes[leftmost, [0, 2]].mean()), 0, 320, 240))
    [verdict] = verdicts(judge, [(case, cropped)])
    assert verdict.faults[0].kind == FaultKind.CROPPED_OBJECT and leftmost in verdict.faults[0].objects


def test_a_change_of_tone_excuses_no_recoloured_object(judge, cases):
    pairs = []
    for case in cases:
        vivid = max(case.kept, key=lambda label: np.ptp(case.target[case.labels == label].mean(0)))
        recoloured = np.where((case.labels == vivid)[..., None], np.roll(case.target, 1, 2), case.target)
        pairs.append((case, from_array(recoloured * (1.15, 1.05, 0.95))))
    assert not any(verdict.rest_kept for verdict in verdicts(judge, pairs))


def test_as_a_reward_a_right_edit_outranks_a_partial_one_which_outranks_doing_nothing(judge, cases):
    for case in (case for case in cases if case.operation == "remove"):
        pixels = np.stack([case.target, ghost(case, rng()), case.source])
        images = torch.from_numpy(pixels).permute(0, 3, 1, 2).to(torch.bfloat16) / 255
        prompts, metadata = [case.instruction.text] * 3, [{"id": case.instruction.id}] * 3
        (right, partial, nothing), details = judge.reward(images, prompts, metadata)
        assert 1 == right > partial > nothing == 0 and details == {}
        assert judge.edit_reward(images, images, prompts, metadata)[0] == [right, partial, nothing]


def test_a_verdict_depends_on_neither_the_images_form_nor_the_batch(judge, cases):
    ids, arrays = [case.instruction.id for case in cases] * 3, [case.target.astype(np.uint8) for case in cases] * 3
    assert judge(ids, np.stack(arrays)) == judge(ids[:12], list(map(Image.fromarray, arrays[:12]))) * 3
    assert judge([], []) == []


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda judge, image: judge("test_000000_0", image), "a list of ids"),
        (lambda judge, image: judge(["test_000000_0"], [image] * 2), "1 ids for 2 images"),
        (lambda judge, image: judge(["train_000000_0"], [image]), "no instruction 'train_000000_0'"),
        (lambda judge, image: judge.reward([image], [""], [{}]), "needs its instruction's id"),
    ],
)
def test_a_wrong_call_gets_a_message(judge, split, call, message):
    with pytest.raises(CimnliError, match=message):
        call(judge, split.image("test_000000"))


def test_every_metric_gets_the_aligned_frame_and_only_the_verdict_the_corrected_tone(data, split, tmp_path):
    targets = {instruction.text: split.image(instruction.target) for instruction in split.instructions}

    def scored(name, gain):
        def model(image, text):
            moved = reframed(targets[text], rng(), shift=(0.03, 0), shape=1, area=10**6).image
            return moved.point(lambda level: level * gain)

        return cimnli.evaluate(model, data=data, out=tmp_path / name, metrics="success,r1,l1", limit=3)

    moved, brighter = scored("moved", 1), scored("brighter", 1.2)
    assert moved.value("success") == moved.value("r1") == brighter.value("success") == 100
    assert moved.value("l1") < 0.005 and brighter.value("l1") > 0.07
    assert [moved.value(name) for name in ("shift", "zoom", "tone")] == pytest.approx([3, 0, 0], abs=0.5)
    assert brighter.value("tone") == pytest.approx(0.2 * 118, abs=2)
    assert Image.open(moved.folder / "predictions/test_000000_0.png").size == (1000, 1000)


def test_the_shipped_inspector_reads_official_images(judge, clevr):
    right = []
    for scene in read_scenes(clevr / "scenes.json")[:20]:
        image = Image.open(clevr / "images" / scene.image_filename).convert("RGB")
        [sightings] = judge.inspector.read([image], [fit_camera(scene)])
        for true in scene.objects:
            nearest = min(sightings, key=lambda seen: np.linalg.norm(seen.ground - true.position[:2]))
            right.append(nearest.attributes == true.attributes)
    assert np.mean(right) >= 0.95


def test_the_published_error_rates_are_of_the_shipped_judge(judge):
    rates = error_rates(judge.split.domain)
    assert (rates.version, rates.weights_sha256) == (VERSION, judge.weights_sha256)
