import json
import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pipelines
import pytest
import torch
from conftest import contents, run
from PIL import Image

import cimnli
from cimnli import CimnliError
from cimnli.baselines.editors.diffusers_editor import DiffusersEditor
from cimnli.baselines.editors.recipes import recipe_for


@pytest.fixture
def pipeline(tiny_pipeline):
    return f"diffusers:{tiny_pipeline}"


def test_a_pipeline_is_seeded_for_each_example_and_takes_its_options(pipeline, tiny, tmp_path):
    def predictions(name, limit=2, seed=0, **options):
        options = {"num_inference_steps": 2} | options
        run = cimnli.evaluate(
            pipeline, options=options, data=tiny, out=tmp_path / name, metrics="l1", limit=limit, seed=seed
        )
        assert (run.record.failures, run.record.model.name) == (0, "tiny-ip2p")
        return contents(run.folder / "predictions")

    whole = predictions("whole")
    predictions("in parts", limit=1)
    assert predictions("in parts") == whole
    assert predictions("seed", seed=1) != whole != predictions("guidance", image_guidance_scale=4.0)


def test_a_mistyped_option_is_not_swallowed(pipeline, tiny, tmp_path):
    with pytest.raises(CimnliError, match="did you mean num_inference_steps"):
        cimnli.evaluate(pipeline, options={"num_inference_step": 2}, data=tiny, out=tmp_path)
    with pytest.raises(CimnliError, match="Could not load the pipeline"):
        cimnli.evaluate(f"diffusers:{tiny}", data=tiny, out=tmp_path)


@pytest.mark.parametrize(
    ("build", "steps", "size", "passes", "guidance"),
    [
        (pipelines.kontext, 2, (1184, 880), 2, 2.5),
        (pipelines.qwen, 2, (1184, 896), 4, None),  # guidance takes a second pass in each step
        (pipelines.klein, 2, (1152, 864), 4, None),
        (partial(pipelines.klein, distilled=True), None, (1152, 864), 4, None),
    ],
    ids=["Kontext", "Qwen", "Klein", "Klein distilled"],
)
def test_a_known_pipeline_gets_the_call_that_it_needs(evaluate, tmp_path, build, steps, size, passes, guidance):
    build().save_pretrained(tmp_path / "pipeline")
    editor = DiffusersEditor(str(tmp_path / "pipeline"), **({"num_inference_steps": steps} if steps else {}))
    seen = []
    editor.pipeline.transformer.register_forward_pre_hook(lambda _, __, given: seen.append(given), with_kwargs=True)
    scored = evaluate(editor, limit=1)
    assert Image.open(scored.folder / "predictions/test_000000_0.png").size == size
    assert len(seen) == passes and seen[0]["guidance"] == guidance
    assert seen[0]["hidden_states"].shape[1] == 2 * size[0] * size[1] // 16**2  # the source is as large as the output
    assert scored.record.model.card.details["call"]["num_inference_steps"] == (steps or 4)


def test_an_unknown_pipeline_gets_about_a_megapixel():
    size = recipe_for({"_class_name": "NextYearsPipeline"}).size
    assert (size((320, 240)), size((64, 64))) == ((1152, 864), (1024, 1024))


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("FluxPipeline", {}, "takes no image and prompt"),
        ("NextYearsPipeline", {}, "Upgrade it"),
        ("FluxKontextPipeline", {"guidence_scale": 3}, "did you mean guidance_scale"),
        ("FluxKontextPipeline", {"guidance_scale": "3,5"}, "Give a number"),
        ("FluxKontextPipeline", {"width": 512}, "width and height"),
        ("FluxKontextPipeline", {"quantize": "3bit"}, "quantize"),
        ("FluxKontextPipeline", {"quantize": "4bit"}, "only on a GPU"),
        ("FluxKontextPipeline", {"offload": "model"}, "needs a GPU"),
        ("FluxKontextPipeline", {"lora": "mine.pt"}, "pickle"),
        ("OmniGenPipeline", {}, "Could not load the pipeline"),  # these two pass the checks
        ("JoyImageEditPlusPipeline", {}, "Could not load the pipeline"),
    ],
)
def test_the_class_and_the_options_are_checked_from_the_index_alone(tmp_path, kind, options, message):
    (tmp_path / "model_index.json").write_text(json.dumps({"_class_name": kind}))
    with pytest.raises(CimnliError, match=message):
        DiffusersEditor(str(tmp_path), "cpu", **options)


def test_a_lora_changes_the_picture_by_its_scale_and_one_that_does_not_fit_is_refused(tiny_pipeline, tmp_path):
    from peft import LoraConfig, get_peft_model_state_dict

    def picture(**options):
        editor = DiffusersEditor(str(tiny_pipeline), num_inference_steps=1, **options)
        return editor(Image.new("RGB", (32, 24), "gray"), "remove it").tobytes()

    tuned = DiffusersEditor(str(tiny_pipeline)).pipeline
    tuned.unet.add_adapter(LoraConfig(r=2, target_modules=["to_v"], init_lora_weights=False))
    layers = get_peft_model_state_dict(tuned.unet)
    tuned.save_lora_weights(tmp_path, layers, weight_name="fits.safetensors")
    tuned.save_lora_weights(tmp_path, {f"x.{k}": v for k, v in layers.items()}, weight_name="other.safetensors")
    fits = str(tmp_path / "fits.safetensors")
    assert picture(lora=fits, lora_scale=0) == picture() != picture(lora=fits)
    with pytest.raises(CimnliError, match=r"other\.safetensors"):
        picture(lora=str(tmp_path / "other.safetensors"))


def test_a_device_map_places_the_parts(tmp_path):
    pipelines.kontext().save_pretrained(tmp_path)
    assert DiffusersEditor(str(tmp_path), device_map="cpu").pipeline.hf_device_map == "cpu"


@pytest.mark.skipif(not torch.cuda.is_available(), reason="diffusers quantises only on a GPU")
def test_quantising_spares_the_autoencoder(tmp_path):
    from bitsandbytes.nn import Linear4bit

    pipelines.kontext().save_pretrained(tmp_path)
    pipeline = DiffusersEditor(str(tmp_path), quantize="4bit").pipeline
    parts = (pipeline.transformer, pipeline.text_encoder_2, pipeline.vae)
    assert [any(isinstance(layer, Linear4bit) for layer in part.modules()) for part in parts] == [True, True, False]


@pytest.mark.parametrize(
    ("trouble", "message"),
    [("gated", "accept its terms at"), ("stall", "Check the connection"), ("drop", "Check the connection")],
)
def test_a_download_that_fails_ends_in_a_message(tiny, tmp_path, trouble, message):
    ended = threading.Event()

    class Hub(BaseHTTPRequestHandler):
        def do_GET(self):
            if trouble == "gated":
                self.send_response(401)
                self.send_header("X-Error-Code", "GatedRepo")
                self.end_headers()
            elif trouble == "stall":
                ended.wait(200)

        do_HEAD = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        environment = {
            "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
            "HF_HOME": str(tmp_path),
            "NO_PROXY": "127.0.0.1",
        }
        environment |= {"HF_HUB_ETAG_TIMEOUT": "1", "HF_HUB_DOWNLOAD_TIMEOUT": "1"}
        done = run("evaluate", "--model", "diffusers:some/editor", "--data", tiny, cwd=tmp_path, **environment)
        ended.set()
        hub.shutdown()
    assert done.returncode == 1 and "Traceback" not in done.stderr
    assert done.stderr.splitlines()[-1].startswith("error: Could not download some/editor") and message in done.stderr
