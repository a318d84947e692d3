import json
import re

import pytest

import cimnli

MARKUP = '</script><img src=x onerror="window.hacked=1">'


@pytest.fixture(scope="module")
def run(data, split, tmp_path_factory):
    """Removals are right, changes are left undone, and adds are refused."""
    instructions = {instruction.text: instruction for instruction in split.instructions}

    def model(image, text):
        if instructions[text].operation == "add":
            raise cimnli.Refusal(MARKUP)
        return split.image(instructions[text].target) if instructions[text].operation == "remove" else image

    return cimnli.evaluate(model, data=data, out=tmp_path_factory.mktemp("a #run"), metrics="success,l1", name=MARKUP)


def test_the_page_works_offline_filters_and_keeps_text_as_text(run, page, split):
    requested, errors = [], []
    page.on("request", lambda request: requested.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    page.goto((run.folder / "report.html").as_uri())
    assert page.inner_text("h1") == f"{MARKUP} on test"
    assert f"{run.value('success'):.1f}" in page.inner_text("#summary")
    assert "true targets" in page.inner_text("#ceiling")
    assert page.locator("#plot circle").count() == len(run.examples.groupby(["operation", "hops"]))
    assert "did not change" in page.inner_text("#reasons")
    assert page.locator("article").count() == 12 and MARKUP in page.inner_text("#gallery")

    page.select_option("#verdict", "success")
    removals = [instruction for instruction in split.instructions if instruction.operation == "remove"]
    assert page.locator("article p:first-child").all_inner_texts() == [instruction.text for instruction in removals]
    page.select_option("#hops", str(removals[0].hops))
    page.locator("article").scroll_into_view_if_needed()
    page.wait_for_function(
        "[...document.images].every(image => image.naturalWidth === 320) && document.images.length === 3"
    )
    page.select_option("#operation", "change")
    assert page.inner_text("#shown") == "none"
    assert not errors and page.evaluate("window.hacked") is None
    assert all(url.startswith("file:") for url in requested)


def test_fourteen_thousand_examples_are_shown_a_page_at_a_time(run, page):
    html = (run.folder / "report.html").read_text()
    given = re.search(r'type="application/json">(.*?)</script>', html)[1]
    gallery = json.loads(given)
    gallery["rows"] = [gallery["rows"][1]] * 14_000
    (run.folder / "long.html").write_text(html.replace(given, json.dumps(gallery)))
    page.goto((run.folder / "long.html").as_uri())
    page.click("#next")
    assert page.locator("article").count() == 24
    assert page.inner_text("#shown") == "25\N{EN DASH}48 of 14000"
