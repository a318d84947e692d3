import pytest
from conftest import contents

import cimnli
from cimnli import CimnliError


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
