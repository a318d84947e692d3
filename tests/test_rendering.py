import json
import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from conftest import TINY, contents, run
from scipy.ndimage import distance_transform_edt

import cimnli
from cimnli.generation import rendering
from cimnli.generation.raycast import cast_mask

# Blender's own object indices, in a process of their own.
BLENDER_MASKS = """
import sys, bpy, numpy as np, cimnli
from cimnli.generation.blender.renderer import Renderer
from cimnli.generation.qualities import Exposure, Quality
data, out = sys.argv[1:]
renderer = Renderer(Quality(Exposure(1, filter_width=0.01)), "cpu", 2)
scene = renderer.studio.scene
scene.view_layers[0].use_pass_object_index = scene.render.use_compositing = scene.use_nodes = True
scene.view_settings.view_transform = "Raw"
nodes, link = scene.node_tree.nodes, scene.node_tree.links.new
scale = nodes.new("CompositorNodeMath")
scale.operation, scale.inputs[1].default_value = "DIVIDE", 255
link(nodes["Render Layers"].outputs["IndexOB"], scale.inputs[0])
link(scale.outputs[0], nodes["Composite"].inputs[0])
np.savez(out, **{name: np.asarray(renderer.render(s))[..., 0] for name, s in cimnli.Split(data, "test").scenes.items()})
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
        assert np.median(difference) <= 1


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


def test_another_python_is_told_which_to_use(monkeypatch):
    monkeypatch.setattr(rendering, "find_spec", lambda name: None)
    monkeypatch.setattr(rendering.sys, "version_info", (3, 13, 0))
    with pytest.raises(cimnli.CimnliError, match=r"needs Python 3\.11, not 3\.13"):
        rendering.prepare(rendering.RenderOptions("default", "cpu", 1))
