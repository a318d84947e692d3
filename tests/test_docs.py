import logging
import re
import shlex
from pathlib import Path

import pytest

import cimnli
from cimnli.cli.main import run_cimnli

ROOT = Path(__file__).parents[1]


def test_the_page_on_adding_a_model_runs_as_written(data, tmp_path, monkeypatch):
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs/adding-a-model.md").read_text(), re.DOTALL))
    monkeypatch.chdir(tmp_path)
    Path("eraser.py").write_text(blocks["python"])
    Path("data").mkdir()
    Path("data/cim-nli").symlink_to(data)
    for name, value in [("handlers", []), ("propagate", True)]:  # the commands set these, and other tests read logs
        monkeypatch.setattr(logging.getLogger("cimnli"), name, value)
    for line in blocks["sh"].splitlines():
        monkeypatch.setattr("sys.argv", ["cimnli", *shlex.split(line.removeprefix("cimnli"))])
        with pytest.raises(SystemExit) as ended:
            run_cimnli()
        assert not ended.value.code
    run = cimnli.open_run("runs/eraser.Eraser-test")
    assert all(not failure or failure.startswith("refused") for failure in run.examples["failure"])
    assert run.record.failures < 6 and "eraser.Eraser,0,measured" in Path("tables/table2.csv").read_text()


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for file, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if heading:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in headings]
