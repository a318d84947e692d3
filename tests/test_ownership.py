"""A command replaces only what it wrote, and no --out is one of its inputs."""

import shutil
from pathlib import Path

import pytest
from conftest import contents
from hypothesis import given
from hypothesis import strategies as st

import cimnli
from cimnli import CimnliError
from cimnli.jobs.outputs import OutputFolder, replace_file

RUN = Path(__file__).parents[1] / "leaderboards/runs/timgan-test"


@pytest.fixture(params=["tables", "leaderboard", "check"])
def command(request, tiny):
    """A function of the folder to write into, and a file that it writes there."""
    return {
        "tables": (lambda out: cimnli.tables(RUN, out), "table2.csv"),
        "leaderboard": (lambda out: cimnli.leaderboard(out, [RUN]), "tables/table2.csv"),
        "check": (lambda out: cimnli.check(tiny, out), "statistics.csv"),
    }[request.param]


def test_a_users_file_is_never_replaced_nor_one_that_they_changed(command, tmp_path):
    write_into, name = command
    (path := tmp_path / name).parent.mkdir(exist_ok=True)
    for _ in range(2):
        path.write_text("mine")
        before = contents(tmp_path)
        with pytest.raises(CimnliError, match=f"{path.name} of its own"):
            write_into(tmp_path)
        assert contents(tmp_path) == before
        path.unlink()
        write_into(tmp_path)
    write_into(tmp_path)


def test_a_plot_that_is_not_made_deletes_no_picture_of_the_users(evaluate, tmp_path):
    (out := tmp_path / "tables").mkdir()
    (out / "hops.png").write_text("mine")
    cimnli.tables(evaluate("copy", limit=1).folder, out)
    assert (out / "hops.png").read_text() == "mine"


def test_tables_from_before_ledgers_are_moved_aside_and_not_lost(tmp_path):
    cimnli.tables(RUN, tmp_path)
    (tmp_path / ".cimnli-tables.json").unlink()
    (tmp_path / "table2.csv").write_text("older")
    cimnli.tables(RUN, tmp_path)
    assert contents(tmp_path / "superseded/1") == {"table2.csv": b"older"}


def test_no_out_is_an_input(tiny_copy, tmp_path):
    run = shutil.copytree(RUN, tmp_path / "runs/one")
    before = contents(tmp_path)
    for attempt in (
        lambda: cimnli.tables(run, run),
        lambda: cimnli.tables(run.parent, tmp_path / "runs/one/.."),
        lambda: cimnli.check(tiny_copy, tiny_copy),
        lambda: cimnli.check(tiny_copy, tiny_copy / "test"),
        lambda: cimnli.export(tiny_copy, tiny_copy),
        lambda: cimnli.export(tiny_copy, tiny_copy / "test/images", format="inputs"),
        lambda: cimnli.evaluate("copy", data=tiny_copy, out=tiny_copy),
    ):
        with pytest.raises(CimnliError, match="--out"):
            attempt()
    assert contents(tmp_path) == before


def test_a_single_file_is_replaced_only_while_it_is_as_it_was_written(tmp_path):
    for content in (b"first", b"second"):
        replace_file(path := tmp_path / "difference.csv", content)
    path.write_text("mine")
    with pytest.raises(CimnliError, match="not as cimnli wrote it"):
        replace_file(path, b"third")
    assert contents(tmp_path) == {"difference.csv": b"mine"}


names = st.sampled_from("abc")


@given(st.lists(names | st.dictionaries(names, st.sampled_from(["one", "two", None])), max_size=8))
def test_no_sequence_of_writes_changes_a_file_of_the_users(tmp_path_factory, steps):
    """A name is the user saving that file. A dict is the command writing those files."""
    folder, users = tmp_path_factory.mktemp("out"), set()
    for step in steps:
        if isinstance(step, str):
            (folder / step).write_text("mine")
            users.add(step)
        elif any(step.get(name) for name in users):
            with pytest.raises(CimnliError):
                OutputFolder(folder, "test").replace(step)
        else:
            OutputFolder(folder, "test").replace(step)
            found = {name: text.decode() for name, text in contents(folder).items()}
            assert all(found.get(name) == text for name, text in step.items() if name not in users)
        assert all((folder / name).read_text() == "mine" for name in users)
