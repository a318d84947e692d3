"""The report, the comparison and the figure, with the pages in Chromium."""

import json
import re
import shlex
import shutil

import pandas as pd
import pytest
from conftest import SCREENS, screenshot
from conftest import run as command
from PIL import Image, ImageDraw
from playwright.sync_api import expect

import cimnli
from cimnli import CimnliError
from cimnli.datasets.executor import Facts, execute
from cimnli.judge.faults import Failure

MARKUP = '</script><img src=x onerror="window.hacked=1"> $x^$'
LOADED = "selector => [...document.querySelectorAll(selector)].every(image => image.naturalWidth === 320)"


@pytest.fixture(scope="module")
def runs(data, split, tmp_path_factory):
    """Of `flawed`, `oracle` and `copy`, on a copy of the dataset that is then deleted, and moved to another folder."""
    instructions = {instruction.text: instruction for instruction in split.instructions}

    def flawed(image, text):
        """Removals are right, and changes are left undone. Adds are refused, or come with a scribble on the floor."""
        instruction = instructions[text]
        target = split.image(instruction.target)
        if instruction.operation == "add" and instruction.source.endswith("0"):
            raise cimnli.Refusal(MARKUP)
        if instruction.operation == "add":
            ImageDraw.Draw(target).rectangle((8, 8, 50, 24), "magenta")
        return image if instruction.operation == "change" else target

    first, folder = tmp_path_factory.mktemp("first"), tmp_path_factory.mktemp("a #run's")
    own = shutil.copytree(data, first / "data")
    for model, name in ((flawed, MARKUP), ("oracle", "oracle"), ("copy", "copy")):
        out = first / "runs" / ("flawed" if callable(model) else name)
        cimnli.evaluate(model, data=own, out=out, metrics="success,l1", name=name)
    shutil.move(first / "runs", folder)
    shutil.rmtree(own)
    return [cimnli.open_run(folder / "runs" / name) for name in ("flawed", "oracle", "copy")]


@pytest.fixture(params=SCREENS)
def screen(request, page):
    """It fails a test whose page has an error, runs a user's text, asks the network, or is wider than the screen."""
    problems = []
    listeners = {
        "pageerror": lambda error: problems.append(error),
        "request": lambda request: request.url.startswith(("file:", "data:")) or problems.append(request.url),
    }
    for event, listener in listeners.items():
        page.on(event, listener)
    page.set_viewport_size(SCREENS[request.param])
    page.goto("about:blank")
    yield request.param
    for event, listener in listeners.items():
        page.remove_listener(event, listener)
    assert not problems and page.evaluate("window.hacked") is None
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def listed(page):
    return page.locator("article > p:first-child").all_inner_texts()


def texts(split, operation):
    return [instruction.text for instruction in split.instructions if instruction.operation == operation]


def test_the_report_opens_with_the_result_and_why_it_fails(runs, page, screen):
    flawed, oracle, copy = runs
    page.goto((flawed.folder / "report.html").as_uri())
    assert page.inner_text("h1") == f"{MARKUP} on test"
    expect(page.locator("#result")).to_be_in_viewport(ratio=1)
    figures = [f"{run.value('success'):.1f}" for run in (flawed, oracle, copy)]
    assert page.locator("#result b").all_inner_texts() == [*figures, "1"] and "95% interval" in page.inner_text(
        "#result"
    )
    counts = dict(zip(Failure, map(int, page.locator("#reasons .number").all_inner_texts()), strict=True))
    assert {k: n for k, n in counts.items() if n} == {Failure.NO_IMAGE: 1, Failure.NOTHING: 4, Failure.DAMAGED: 3}
    assert "Lower is better" in page.inner_text("#summary") and "true targets" in page.inner_text("#ceiling").replace(
        "\n", " "
    )
    assert page.locator("#slices table").count() == 7
    screenshot(page, f"report-{screen}")
    screenshot(page, f"report-{screen}-whole", full_page=True)


def test_the_address_holds_the_filters_and_back_undoes_them(runs, split, page, screen):
    page.goto((runs[0].folder / "report.html").as_uri())
    assert len(listed(page)) == 12 and MARKUP in page.inner_text("#gallery")
    page.click("#reasons >> text=did nothing")
    assert listed(page) == texts(split, "change") and page.input_value("[name=verdict]") == "did nothing"
    screenshot(page, f"gallery-{screen}")
    page.select_option("[name=kind]", "remove")
    assert page.inner_text("#shown") == "none"
    page.go_back()
    expect(page.locator("[name=kind]")).to_have_value("")
    assert listed(page) == texts(split, "change")

    page.select_option("[name=fault]", "did not change")
    page.locator("#search").press_sequentially("000002_2")
    shared = page.url
    page.go_back()
    expect(page.locator("#search")).to_have_value("")
    page.goto("about:blank")
    page.goto(shared)
    assert listed(page) == texts(split, "change")[2:3] and page.input_value("[name=fault]") == "did not change"
    page.click("#clear")
    words = split.instructions[4].text.upper().split()
    page.fill("#search", " ".join(reversed(words)))
    assert listed(page) == [split.instructions[4].text]
    page.goto(shared.partition("#verdict")[0] + "#page=99&hops=nonsense&open=nothing")
    expect(page.locator("article")).to_have_count(12)


def test_an_example_opens_large_by_keyboard_with_its_objects_outlined(runs, split, page, screen):
    instruction = split.instructions[5]
    scene = split.scenes[instruction.source]
    meant = scene.objects[execute(instruction.program, Facts.of(scene))[-1]]
    page.goto((runs[0].folder / "report.html").as_uri() + f"#search={instruction.id}")
    page.locator("article .picture").first.focus()
    page.keyboard.press("Enter")
    captions = []
    for _ in range(3):
        page.wait_for_function(LOADED, arg="#viewer img")
        captions.append(page.get_attribute("#viewer img", "alt"))
        page.keyboard.press("ArrowRight")
    assert captions == ["source", "output, aligned", "target"]
    page.keyboard.press("ArrowRight")
    page.reload()
    frame = page.locator("#viewer img").bounding_box()
    assert frame["width"] > 0.5 * SCREENS[screen]["width"] and "did not change" in page.inner_text("#viewer")
    page.locator("#viewer li").last.focus()
    assert page.locator("#viewer li").count() == len(instruction.program)
    for kind in ("intended", "faulty", "step"):
        box = page.locator(f".box.{kind}").bounding_box()
        centre = (box["x"] + box["width"] / 2 - frame["x"]) * 320 / frame["width"]
        assert centre == pytest.approx((meant.box[0] + meant.box[2]) / 2, abs=1)
    screenshot(page, f"viewer-{screen}")
    page.keyboard.press("Escape")
    assert not page.is_visible("#viewer") and "open=" not in page.url
    page.go_back()
    expect(page.locator("#viewer")).to_be_visible()


def test_fourteen_thousand_examples_are_shown_a_page_at_a_time(runs, page):
    html = (runs[0].folder / "report.html").read_text()
    given = re.search(r'id="data" type="application/json">(.*?)</script>', html)[1]
    gallery = json.loads(given)
    gallery["rows"] = [[f"key{number}", *gallery["rows"][1][1:]] for number in range(14_000)]
    (runs[0].folder / "long.html").write_text(html.replace(given, json.dumps(gallery).replace("<", "\\u003c")))
    page.goto((runs[0].folder / "long.html").as_uri())
    page.click("#next")
    assert page.locator("article").count() == 24
    assert page.inner_text("#shown") == "25\N{EN DASH}48 of 14000"


def test_the_slices_are_in_the_summary_and_agree_with_the_scenes(runs, split):
    summary = runs[0].summary.query("metric == 'success'").set_index("slice")
    for family in ("hops", "objects", "size", "occlusion"):
        assert summary.filter(regex=f"^{family}/", axis=0)["n"].sum() == 12
    for attribute in split.domain.attributes:
        count = sum(i.program[-1].function == f"change_{attribute}" for i in split.instructions)
        assert summary.loc[f"attribute/{attribute}", ["n", "value"]].tolist() == [count, 0]
    assert summary.loc["relation/left", "n"] == sum("left" in i.text for i in split.instructions)
    for instruction, row in zip(split.instructions, runs[0].examples.itertuples(), strict=True):
        source, target = split.scenes[instruction.source], split.scenes[instruction.target]
        thing = (
            target.objects[-1]
            if row.operation == "add"
            else source.objects[execute(instruction.program, Facts.of(source))[-1]]
        )
        assert row.text == instruction.text
        assert row.object_size * (1 - row.object_hidden / 100) == pytest.approx(thing.visible_pixels / 768, abs=0.02)


def test_no_spreadsheet_runs_an_instruction_and_an_unjudged_run_claims_nothing(evaluate):
    run = evaluate("copy", prompt="=HYPERLINK(1) {instruction}", limit=2)
    assert pd.read_csv(run.folder / "examples.csv")["text"].str.startswith("'=HYPER").all()
    report = (run.folder / "report.html").read_text()
    assert "were not judged" in report and "None" not in report.partition("<script>")[0]


def test_three_runs_are_compared_where_they_disagree_and_chosen_examples_become_a_figure(
    runs, split, page, screen, tmp_path
):
    folders = [run.folder for run in runs]
    table = cimnli.compare(*folders, page=tmp_path / "page.html").query("slice == 'all' and metric == 'success'")
    assert table["b_run"].tolist() == ["oracle", "copy"]
    assert table["difference"].tolist() == pytest.approx([-200 / 3, 100 / 3], abs=0.01)
    page.goto((tmp_path / "page.html").as_uri())
    assert "-66.7" in page.inner_text("[data-metric=success] tr:nth-child(2)")
    screenshot(page, f"comparison-{screen}")
    page.select_option("#metric", "l1")
    page.reload()
    assert page.is_visible("[data-metric=l1]") and not page.is_visible("[data-metric=success]")
    page.click("text=Show where they disagree")
    assert len(listed(page)) == 12
    page.select_option("[name=verdict]", "only oracle succeeds")
    assert sorted(listed(page)) == sorted(texts(split, "add") + texts(split, "change"))
    page.wait_for_function(LOADED, arg="article:first-child img")
    for box in page.locator("article input").all()[:2]:
        box.check()
    screenshot(page, f"side-by-side-{screen}")

    program, *arguments = shlex.split(page.input_value("#command"))
    if screen == "laptop":
        done = command(program, *arguments, cwd=tmp_path)
        assert done.returncode == 0, done.stderr
        assert b"/Type3" not in (pdf := (tmp_path / "figure.pdf").read_bytes()) and pdf.startswith(b"%PDF")
        assert Image.open(tmp_path / "figure.png").width > 5 * 500


def test_a_figure_that_cannot_be_made_says_why_and_replaces_nothing(runs, tmp_path):
    (tmp_path / "mine.png").write_text("mine")
    for ids, message in (("test_000009_0", "has no example"), (" ,", "1 to 24"), ("Test_000000_1", "is not as cimnli")):
        with pytest.raises(CimnliError, match=message):
            cimnli.figure([runs[0].folder], ids, tmp_path / "mine.pdf")
    assert [path.name for path in tmp_path.iterdir()] == ["mine.png"]
