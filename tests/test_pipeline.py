import json
import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from conftest import TINY, command, contents

import cimnli
from cimnli import CimnliError, generate_dataset
from cimnli.datasets.storage.manifest import read_manifest
from cimnli.jobs.files import claim
from cimnli.jobs.pools import open_pool


def wait_for_images(folder, count):
    deadline = time.monotonic() + 120
    while len(list(folder.glob("test/images/*.png"))) < count:
        assert time.monotonic() < deadline
        time.sleep(0.01)


def start(out):
    arguments = [
        "--out",
        out,
        "--scenes",
        12,
        "--workers",
        1,
        *(part for k, v in TINY.items() for part in (f"--{k}", v)),
    ]
    return subprocess.Popen(
        command("generate-dataset", *arguments), stderr=subprocess.DEVNULL, stdout=subprocess.DEVNULL
    )


def stamps(folder):
    return {path: path.stat().st_mtime_ns for path in folder.glob("*/*/*.png")}


def test_a_killed_run_continues_and_a_killed_blender_is_replaced(tiny, tmp_path):
    with start(tmp_path) as process:
        wait_for_images(tmp_path, 6)
        workers = psutil.Process(process.pid).children()
        process.kill()
    assert workers and all(worker.status() == "zombie" for worker in psutil.wait_procs(workers, timeout=30)[1])
    with pytest.raises(CimnliError, match="unfinished"):
        cimnli.Split(tmp_path, "test")

    made = stamps(tmp_path)
    with start(tmp_path) as process:
        wait_for_images(tmp_path, len(made) // 2 + 6)
        [worker] = psutil.Process(process.pid).children()
        worker.kill()
        assert process.wait() == 0
    assert contents(tmp_path) == contents(tiny)
    assert made.items() <= stamps(tmp_path).items()


def test_a_dataset_grows_without_rendering_again(tiny, tmp_path):
    generate_dataset(out=tmp_path, scenes=12, images=False, **TINY)
    assert stamps(tmp_path) == {}
    assert cimnli.Split(tmp_path, "test").fingerprint == cimnli.Split(tiny, "test").fingerprint

    generate_dataset(out=tmp_path, scenes=5, targets=False, **TINY)
    made = stamps(tmp_path)
    assert len(made) == 2 * 5
    assert cimnli.check(tmp_path, tmp_path.with_name("card")).faults == []
    generate_dataset(out=tmp_path, scenes=12, **TINY)
    assert contents(tmp_path) == contents(tiny)
    assert made.items() <= stamps(tmp_path).items()


def test_a_smaller_dataset_is_a_prefix_and_a_smaller_request_loses_nothing(tiny_copy, tmp_path):
    before = contents(tiny_copy)
    smaller = contents(generate_dataset(out=tmp_path / "small", scenes=3, images=False, **TINY))
    for name in ("test/scenes.jsonl", "test/instructions.jsonl"):
        assert smaller[name] and before[name].startswith(smaller[name])
    generate_dataset(out=tiny_copy, scenes=3, targets=False, **TINY)
    assert contents(tiny_copy) == before


def test_a_datasets_id_is_that_of_its_first_command_whichever_split_comes_first(tmp_path):
    def generated(name, **options):
        folder = generate_dataset(out=tmp_path / name, **{"splits": "test", "scenes": 1, "images": False} | options)
        return read_manifest(folder).id

    first = generated("a")
    assert first == generated("b", splits="large") == generated("a", scenes=2)
    assert len({first, generated("c", scenes=2), generated("d", seed=1)}) == 3


def test_deleted_files_and_edited_records_are_restored(tiny, tiny_copy):
    (tiny_copy / "test/images/test_000003_1.png").unlink()
    (tiny_copy / "test/instructions.jsonl").write_text("")
    with pytest.raises(CimnliError, match="differ from its manifest"):
        cimnli.Split(tiny_copy, "test")
    generate_dataset(out=tiny_copy, scenes=12, **TINY)
    assert contents(tiny_copy) == contents(tiny)


@pytest.mark.parametrize("other", [{"seed": 4}, {"size": "96x72"}, {"quality": "high"}, {"objects": "4-6"}])
def test_other_settings_are_refused(tiny, tiny_copy, other):
    with pytest.raises(CimnliError, match=f"was made with (test )?{next(iter(other))}"):
        generate_dataset(out=tiny_copy, **TINY | other)
    assert contents(tiny_copy) == contents(tiny)


@pytest.mark.parametrize("name", ["thesis.tex", "manifest.json"])
def test_a_folder_of_other_files_is_left_alone(tmp_path, name):
    (tmp_path / name).write_text('{"name": "my app"}')
    with pytest.raises(CimnliError, match=name):
        generate_dataset(out=tmp_path, **TINY)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, '{"name": "my app"}')]


def test_a_second_run_on_one_folder_is_refused(tiny_copy):
    with claim(tiny_copy, "manifest.json"), pytest.raises(CimnliError, match="Another run"):
        generate_dataset(out=tiny_copy, scenes=13, **TINY)


@pytest.mark.skipif(not os.access("/dev/full", os.W_OK), reason="needs /dev/full")
def test_a_full_disk_says_so_and_spoils_nothing(tiny, tiny_copy):
    (tiny_copy / "test/.scenes.jsonl.partial").symlink_to("/dev/full")
    with pytest.raises(CimnliError, match="disk is full"):
        generate_dataset(out=tiny_copy, scenes=13, images=False, **TINY)
    assert contents(tiny_copy) == contents(tiny)


def test_a_newer_format_asks_for_an_upgrade(tiny_copy):
    manifest = json.loads((tiny_copy / "manifest.json").read_text())
    (tiny_copy / "manifest.json").write_text(json.dumps(manifest | {"format_version": 99}))
    with pytest.raises(CimnliError, match="Upgrade cimnli"):
        cimnli.Split(tiny_copy, "test")


def test_a_task_that_always_kills_its_worker_ends_the_run():
    with open_pool(1) as pool, pytest.raises(CimnliError, match=r"died 3 times .*exit status 9"):
        list(pool.map(os._exit, [9]))


def test_dask_with_a_killed_worker_gives_the_local_dataset(tiny, tmp_path, cluster):
    with ThreadPoolExecutor(1) as thread:
        job = thread.submit(generate_dataset, out=tmp_path, scenes=12, scheduler=cluster.scheduler_address, **TINY)
        wait_for_images(tmp_path, 1)
        assert not job.done()
        psutil.Process(cluster.workers[0].pid).kill()
        job.result()
    assert contents(tmp_path) == contents(tiny)
