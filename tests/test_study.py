import json
import math
from io import BytesIO
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import Request, urlopen

import pandas as pd
import pytest
from conftest import SCREENS, screenshot
from PIL import Image
from playwright.sync_api import expect

import cimnli
from cimnli import CimnliError
from cimnli.eval.study.design import Contender, Design, Item, Sheet, read_design, read_sheets
from cimnli.eval.study.tally import disagreements, fleiss_kappa, table6

NAMES = ("zq-perfect", "=zq-idle")


@pytest.fixture(scope="module")
def runs(data, split, tmp_path_factory):
    """One model is always right. The other refuses each add, and otherwise does nothing."""

    def idle(image, text):
        if next(i for i in split.instructions if i.text == text).operation == "add":
            raise cimnli.Refusal("no")
        return image

    options = {"data": data, "metrics": "success,edit_made,rest_kept", "limit": 3}
    models = zip(("oracle", idle), NAMES, strict=True)
    return [cimnli.evaluate(m, out=tmp_path_factory.mktemp("zq"), name=name, **options).folder for m, name in models]


def start(page, address, name):
    page.goto(address)
    page.fill("#name", name)
    page.press("#name", "Enter")
    expect(page.locator("#progress")).to_contain_text("of 10 answers")


def loaded(page):
    page.wait_for_function("[...document.images].every(image => image.naturalWidth)")


def saved(folder):
    return {key: yes for sheet in read_sheets(folder) for key, yes in sheet.answers.items()}


def rate(page, split, answers):
    """By keyboard, as one who sees that an attempt is the source unchanged. Returns the examples met."""
    met = []
    for _ in range(answers):
        before = page.inner_text("#progress")
        [instruction] = [i for i in split.instructions if i.text == page.inner_text("#text")]
        address = page.locator("figure:has(.current) img").evaluate("image => image.src")
        unchanged = Image.open(BytesIO(urlopen(address).read())).tobytes() == split.image(instruction.source).tobytes()
        loaded(page)
        page.keyboard.press("n" if unchanged and "edit made" in page.inner_text(".current") else "Y")
        expect(page.locator("#progress")).not_to_have_text(before)
        met.append(instruction.id)
        if page.is_visible("#onward"):
            page.keyboard.press("ArrowRight")
    return met


def test_two_people_rate_by_keyboard_and_one_comes_back_after_a_restart(runs, data, split, page, tmp_path):
    traffic, errors = [], []
    page.on("response", lambda r: traffic.append((r.url, r.headers)))
    page.on("pageerror", lambda error: errors.append(error))
    with cimnli.study(runs, tmp_path, data=data, examples=3) as address:
        assert address.startswith("http://127.0.0.1:")
        start(page, address, "../Ann <b>")
        first = rate(page, split, 10)
        assert page.is_visible("#done")
        start(page, address, "Bo")
        second = rate(page, split, 3)
        sent = page.content() + str(traffic) + urlopen(f"{address}state?rater=bo").read().decode()
        assert "zq" not in sent and "oracle" not in sent
    assert "1 unfinished raters" in (tmp_path / "table6.csv").read_text()
    page.keyboard.press("y")
    expect(page.locator("#problem")).to_contain_text("answer was not")

    with cimnli.study(out=tmp_path) as address:
        start(page, address, " BO ")
        assert "3 of 10 answers" in page.inner_text("#progress")
        assert second + rate(page, split, 7) == first
        page.keyboard.press("ArrowLeft")
        expect(page.locator("#progress")).to_contain_text("Example 2 of 3")
        loaded(page)
        table = pd.read_csv(tmp_path / "table6.csv")
    figures = table[["model", "human_q1", "human_q2", "raters", "kappa", "inspector_agrees"]].to_numpy().tolist()
    assert figures == [[NAMES[0], 1, 1, 2, 1, 1], [f"'{NAMES[1]}", 0, 0.667, 2, 1, 1]] and not errors
    combined = cimnli.tables(runs, tmp_path / "tables", study=tmp_path)["table6"]
    assert combined["origin"].tolist() == ["measured"] * 2 + ["paper"] * 3


def test_the_order_differs_between_raters_and_examples():
    items = [Item(id=str(k), text="", shown=[0, 1, 2], verdicts=[None] * 3) for k in range(300)]
    design = Design(data="", models=[], items=items, secret="fixed")
    ann, bo = ([design.order(rater, k)[0] for k in range(300)] for rater in ("ann", "bo"))
    assert all(80 < ann.count(model) < 120 for model in range(3)) and 80 < sum(map(int.__eq__, ann, bo)) < 120


def test_fleiss_kappa_of_a_published_example():
    """Fourteen raters and ten subjects, from Cardillo (2007), "Fleiss'es kappa", MATLAB Central 15426."""
    counts = [[0, 0, 0, 0, 14], [0, 2, 6, 4, 2], [0, 0, 3, 5, 6], [0, 3, 9, 2, 0], [2, 2, 8, 1, 1]]
    counts += [[7, 7, 0, 0, 0], [3, 2, 6, 3, 0], [2, 5, 3, 2, 2], [6, 5, 2, 1, 0], [0, 2, 2, 3, 7]]
    assert fleiss_kappa(counts) == pytest.approx(0.2099, abs=5e-5)
    assert math.isnan(fleiss_kappa([[1, 0], [0, 1]])) and math.isnan(fleiss_kappa([[3, 0], [3, 0]]))


def test_raters_who_disagree():
    items = [Item(id=name, text="", shown=[0], verdicts=[(True, False)]) for name in "ab"]
    design = Design(data="", models=[Contender(name="m", identity="", train_size=None)], items=items, secret="")
    keys = ["a/0/0", "a/0/1", "b/0/0", "b/0/1"]
    sheets = [Sheet(rater="", answers=dict(zip(keys, said, strict=True))) for said in ([1, 0, 1, 1], [1, 0, 0, 1])]
    [row] = table6(design, sheets).to_dict("records")
    # Three of four answers agree, against (5/8)² + (3/8)² by chance.
    assert [row[name] for name in ("human_q1", "human_q2", "inspector_agrees", "kappa")] == [0.75, 0.5, 0.625, 0.467]
    assert math.isnan(table6(design, []).loc[0, "human_q1"])
    listed = disagreements(design, sheets)[["id", "question", "judge", "raters_against"]].to_numpy().tolist()
    assert listed == [["b", "Is everything else unchanged?", "no", 2], ["b", "Was the edit made?", "yes", 1]]
    assert disagreements(design, [Sheet(rater="", answers={"a/0/0": False})]).empty


@pytest.mark.parametrize("screen", SCREENS)
def test_on_the_benchmark_a_rater_sees_all_that_matters_without_scrolling(page, tmp_path, screen):
    options = {"benchmark": "cim-bench-1", "limit": 2}
    rated = [cimnli.evaluate("copy", name=name, out=tmp_path / name, **options).folder for name in "abc"]
    page.set_viewport_size(SCREENS[screen])
    with cimnli.study(rated, tmp_path / "study", examples=2) as address:
        page.goto(address)
        page.fill("#name", "Ann <b>")
        page.press("#name", "Enter")
        for answers in range(12):
            expect(page.locator("#progress")).to_contain_text(f"; {answers} of 12 answers")
            loaded(page)
            for part in (".current", "#rater", "#progress", "#text", *[".question"] * (screen == "laptop")):
                expect(page.locator(part).last).to_be_in_viewport(ratio=0.99)
            if answers == 2:
                screenshot(page, f"study-{screen}")
                page.keyboard.press("z")
                assert page.get_attribute("#viewer img", "alt") == "Attempt 2"
                assert page.locator("#viewer img").bounding_box()["width"] > 0.85 * min(SCREENS[screen].values())
                page.keyboard.press("y")  # no answer is taken behind the picture
                page.keyboard.press("ArrowLeft")
                assert page.get_attribute("#viewer img", "alt") == "Attempt 1"
                page.keyboard.press("Escape")  # and the very next key counts
            page.keyboard.press("y")
            page.evaluate("saving")
            if page.is_visible("#onward"):
                page.keyboard.press("ArrowRight")
        assert page.inner_text("#rater") == "Ann <b>"
    page.keyboard.press("y")
    expect(page.locator("#problem")).to_be_in_viewport(ratio=0.99)
    listed = pd.read_csv(tmp_path / "study/disagreements.csv")
    assert len(listed) == 6 and set(listed["question"]) == {"Was the edit made?"}
    assert all((tmp_path / "study" / image).is_file() for image in listed["image"])


def test_only_its_own_page_may_answer(runs, data, tmp_path):
    answer = {"rater": "ann", "item": 0, "place": 0, "question": 0, "yes": True}
    as_json = {"Content-Type": "application/json"}
    with cimnli.study(runs, tmp_path, data=data, examples=3) as address:
        answer["study"] = read_design(tmp_path).name
        for changes, headers in [
            ({}, {"Content-Type": "text/plain"}),
            ({}, as_json | {"Host": "elsewhere.invalid"}),
            ({"place": 2}, as_json),
            ({"item": -1}, as_json),
            ({"rater": " "}, as_json),
        ]:
            with pytest.raises(HTTPError):
                urlopen(Request(f"{address}answer", json.dumps(answer | changes).encode(), headers))
        with pytest.raises(HTTPError, match="404"):
            urlopen(f"{address}study.json")
    assert not (tmp_path / "answers").exists()


def test_a_study_is_never_redrawn_and_a_wrong_one_is_refused(runs, data, tiny, tmp_path):
    def started(given=runs, **options):
        with cimnli.study(given, tmp_path, **{"data": data, "examples": 2} | options):
            return (tmp_path / "study.json").read_text()

    for options, message in [
        ({"given": []}, "no study yet"),
        ({"examples": 4}, "share 3 examples"),
        ({"data": tiny}, "other data"),
        ({"given": runs[:1] * 2}, "own --name"),
    ]:
        with pytest.raises(CimnliError, match=message):
            started(**options)
    assert not list(tmp_path.iterdir()) and started() == started()
    for options, message in [
        ({"examples": 3}, "study of 2 examples"),
        ({"examples": 3, "given": []}, "study of 2 examples"),
        ({"given": runs[:1]}, "other runs or examples"),
    ]:
        with pytest.raises(CimnliError, match=message):
            started(**options)


def test_a_start_that_fails_fixes_no_design(runs, data, tmp_path):
    with cimnli.study(runs, tmp_path / "first", data=data, examples=3) as address:
        second = cimnli.study(runs, tmp_path / "second", data=data, examples=3, port=urlsplit(address).port)
        with pytest.raises(CimnliError, match="another --port"), second:
            pass
    assert not (tmp_path / "second").exists()


def test_no_answer_is_saved_against_an_example_that_the_rater_has_not_seen(runs, data, page, tmp_path):
    """More keys than the example has questions, pressed during a stall; then a double click."""
    with cimnli.study(runs, tmp_path, data=data, examples=3) as address:
        start(page, address, "Ann")
        loaded(page)
        text, held = page.inner_text("#text"), []
        page.route("**/answer", lambda route: held.append(route), times=1)
        for key in "yyyyyyn":
            page.keyboard.press(key)
        while not held:
            page.wait_for_timeout(10)
        held[0].continue_()
        page.evaluate("saving")
        assert list(saved(tmp_path).values()).count(False) == 1  # the last key corrects the last answer
        page.locator("#attempts button").last.dblclick()
        page.evaluate("saving")
        assert page.inner_text("#text") == text and page.is_visible("#onward")
        [seen] = [item.id for item in read_design(tmp_path).items if item.text == text]
        assert {key.partition("/")[0] for key in saved(tmp_path)} == {seen}


def test_a_tab_left_open_cannot_write_into_the_next_study_and_the_table_is_never_stale(runs, data, page, tmp_path):
    with cimnli.study(runs, tmp_path / "first", data=data, examples=3) as address:
        start(page, address, "Ann")
        loaded(page)
        page.keyboard.press("y")
        page.evaluate("saving")
        assert "1 unfinished raters" in (tmp_path / "first/table6.csv").read_text()  # so a kill can't lose it
    with cimnli.study(runs, tmp_path / "second", data=data, examples=3, port=urlsplit(address).port):
        page.keyboard.press("y")
        expect(page.locator("#problem")).to_contain_text("another study")
    assert not saved(tmp_path / "second")
