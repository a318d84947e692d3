import json
import os
import subprocess
import sys
import tomllib
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from conftest import TINY, contents, run
from packaging.requirements import Requirement
from scipy.ndimage import distance_transform_edt, gaussian_filter

import cimnli
from cimnli.generation import rendering
from cimnli.generation.raycast import cast_mask
from cimnli.jobs.caches import machine_slot
from cimnli.jobs.pools import open_pool
from cimnli.jobs.worker import Worker

# Blender's own object indices, in a process of their own.
BLENDER_MASKS = """
import sys, bpy, numpy as np, cimnli
from cimnli.generation.blender.renderer import Renderer
from cimnli.generation.qualities import Exposure, Quality
from cimnli.generation.studios import STUDIOS
from pkgutil import resolve_name
data, out = sys.argv[1:]
split = cimnli.Split(data, "test")
studio = resolve_name(STUDIOS[split.domain.studio].builder)()
renderer = Renderer(studio, Quality(Exposure(1, filter_width=0.01)), 2)
scene = renderer.studio.scene
scene.view_settings.view_transform = "Raw"
glowing = scene.view_layers[0].material_override = bpy.data.materials.new("index")
glowing.use_nodes = True
nodes, link = glowing.node_tree.nodes, glowing.node_tree.links.new
scale = nodes.new("ShaderNodeMath")
scale.operation, scale.inputs[1].default_value = "DIVIDE", 255
link(nodes.new("ShaderNodeObjectInfo").outputs["Object Index"], scale.inputs[0])
link(scale.outputs[0], nodes["Material Output"].inputs["Surface"])
np.savez(out, **{name: np.asarray(renderer.render(s))[..., 0] for name, s in split.scenes.items()})
"""


def test_masks_and_boxes_are_blenders(data, split, tmp_path):
    subprocess.run([sys.executable, "-c", BLENDER_MASKS, data, tmp_path / "masks.npz"], check=True, capture_output=True)
    blenders = np.load(tmp_path / "masks.npz")
    for scene in split.scenes.values():
        ours, theirs = np.asarray(split.mask(scene.id)), blenders[scene.id]
        for label, thing in enumerate(scene.objects, 1):
            assert ((ours == label) & (theirs == label)).sum() / ((ours == label) | (theirs == label)).sum() > 0.98
            rows, columns = np.nonzero(ours == label)
            assert thing.box == (columns.min(), rows.min(), columns.max() + 1, rows.max() + 1)
            assert thing.visible_pixels == len(rows)


def test_a_target_differs_from_its_source_at_the_edit_and_hardly_elsewhere(split):
    for instruction in split.instructions:
        source, target = (np.asarray(split.image(name), float) for name in (instruction.source, instruction.target))
        difference = np.abs(source - target).max(2)
        before, after = (
            {o.id: o for o in split.scenes[name].objects} for name in (instruction.source, instruction.target)
        )
        [edited] = {i for i in before | after if i not in before or i not in after or before[i].solid != after[i].solid}
        left, top, right, bottom = (after.get(edited) or before[edited]).box
        assert difference[top:bottom, left:right].mean() > 4
        assert (difference == 0).mean() > 0.5


def test_shadows_and_reflections_follow_the_edit_as_in_a_full_render(split):
    targets = [scene for scene in split.scenes.values() if scene.source]
    with open_pool(1) as pool:
        in_full = [scene.model_copy(update={"difference": None}) for scene in targets]
        fulls = list(pool.map(partial(rendering.draw, rendering.RenderOptions("default", "cpu", 2)), in_full))
    for scene, full in zip(targets, fulls, strict=True):
        source, target = (np.asarray(split.image(name), float) for name in (scene.source, scene.id))
        change, error = (np.abs(gaussian_filter(image - full, 1, axes=(0, 1))).max(2) for image in (source, target))
        masks = [np.asarray(split.mask(name)) for name in (scene.source, scene.id)]
        shadows = (change > 6) & (distance_transform_edt(np.maximum(*masks) == 0) > 6)
        assert not shadows.any() or error[shadows].mean() < 0.3 * change[shadows].mean()
        assert (error > 10).mean() < 0.001  # no ghost, and no seam


def test_two_exposures_join_into_the_picture_that_one_gives(split):
    size = (161, 101)  # odd, so that half of it is no whole number
    scene = split.scenes[split.instructions[0].source].model_copy(update={"image_size": size})
    joined, whole = (np.asarray(cimnli.render_scene(scene, quality), float) for quality in ("default", "high"))
    error = np.abs(joined - whole).max(2)
    distance = distance_transform_edt(cast_mask(scene.objects, scene.camera, size) == 0)
    assert error[distance == 0].mean() < 9
    assert max(error[distance.round() == ring].mean() for ring in range(2, 10)) < 4.5  # no seam
    assert error[distance > 10].mean() < 1.5


def test_a_scene_renders_again_from_its_record_alone(data, split):
    record = json.loads((data / "test/scenes.jsonl").read_text().splitlines()[7])
    assert cimnli.render_scene(record).tobytes() == split.image(record["id"]).tobytes()
    assert "bpy" not in sys.modules


def test_a_script_with_bpy_and_no_main_guard_keeps_its_own_scene(tiny, tmp_path):
    (tmp_path / "script.py").write_text(
        "import bpy, cimnli\n"
        "names = [o.name for o in bpy.data.objects]\n"
        f"cimnli.generate_dataset(out='data', scenes=12, workers=3, **{TINY})\n"
        "assert names and names == [o.name for o in bpy.data.objects]\n"
    )
    subprocess.run([sys.executable, "script.py"], cwd=tmp_path, check=True, capture_output=True)
    assert contents(tmp_path / "data") == contents(tiny)  # so three workers also give one worker's pixels


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_cuda_never_falls_back(tmp_path):
    with pytest.raises(cimnli.CimnliError, match="no CUDA GPU"):
        cimnli.generate_dataset(out=tmp_path, device="cuda")
    assert contents(tmp_path) == {}


def test_a_missing_system_library_ends_in_one_line(tmp_path):
    (tmp_path / "bpy.py").write_text('raise ImportError("libXi.so.6: cannot open shared object file")')
    result = run("generate-dataset", "--out", tmp_path / "data", PYTHONPATH=os.fspath(tmp_path))
    assert result.returncode == 1
    [line] = result.stderr.splitlines()
    assert "libXi.so.6" in line and "apt-get install" in line


@pytest.mark.parametrize(
    ("python", "machine", "message"),
    [
        ((3, 12), "x86_64", r"needs Python 3\.11 or 3\.13, not 3\.12"),
        ((3, 11), "aarch64", "not built for aarch64 Linux"),
        ((3, 13), "x86_64", 'pip install "bpy>=5'),
    ],
)
def test_without_blender_the_message_says_what_to_do(monkeypatch, python, machine, message):
    monkeypatch.setattr(rendering, "find_spec", lambda name: None)
    monkeypatch.setattr(rendering, "sys", SimpleNamespace(version_info=python, platform="linux"))
    monkeypatch.setattr(rendering.platform, "machine", lambda: machine)
    with pytest.raises(cimnli.CimnliError, match=message):
        rendering.prepare(rendering.RenderOptions("default", "cpu", 1))


@pytest.mark.parametrize(
    ("python", "system", "machine", "wanted"),
    [
        ("3.11", "linux", "x86_64", "4.5.3"),
        ("3.11", "win32", "AMD64", "4.5.3"),
        ("3.11", "darwin", "arm64", "4.5.3"),
        ("3.13", "linux", "x86_64", "5.1.0"),
        ("3.13", "darwin", "x86_64", None),
        ("3.12", "linux", "x86_64", None),
        ("3.11", "linux", "aarch64", None),
        ("3.13", "linux", "aarch64", None),
    ],
)
def test_bpy_is_required_only_where_it_is_built(python, system, machine, wanted):
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
    place = {"python_version": python, "sys_platform": system, "platform_machine": machine}
    required = [r for r in map(Requirement, project["dependencies"]) if r.name == "bpy" and r.marker.evaluate(place)]
    assert [wanted in r.specifier for r in required] == ([True] if wanted else [])


def test_workers_take_different_slots_and_a_dead_ones_is_free_again():
    first, second, third = Worker(), Worker(), Worker()
    taken = [worker.call(machine_slot, "test") for worker in (first, second, first)]
    first.close()
    assert [*taken, third.call(machine_slot, "test")] == [0, 1, 0, 0]
    second.close()
    third.close()


# Blender's own preferences list no card without a GPU, so these stand in for them.
ONE_CARD_EACH = """
from types import SimpleNamespace as Plain
import pytest
from cimnli import CimnliError
from cimnli.generation.blender import clevr_studio, cycles
from cimnli.generation.qualities import Exposure
devices = [Plain(id=name, type=name[:-1]) for name in ("CUDA0", "CUDA1", "OPTIX0", "CPU0")]
for slot, wanted in enumerate(["CUDA0", "CUDA1", "CUDA0"]):
    cycles.use_one_gpu(Plain(devices=devices, get_devices_for_type=lambda kind: devices), slot)
    assert [device.id for device in devices if device.use] == [wanted]
renderer = cycles.Cycles(room := clevr_studio.ClevrStudio(), 1, 2, None)
room.scene.camera = None
cycles.bpy.context.scene.collection.objects.unlink(room.camera)
with pytest.raises(CimnliError, match="(?i)no camera") as raised:
    renderer.expose(Exposure(1), (16, 16))
assert "disk" not in str(raised.value)
"""


def test_a_worker_takes_one_card_and_a_failure_keeps_its_cause():
    done = subprocess.run([sys.executable, "-c", ONE_CARD_EACH], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
