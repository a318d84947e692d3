import os
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
_USE = """
import sys
import datasets, cimnli
from cimnli.cli.main import run_evaluate
assert cimnli.__file__.startswith(sys.argv[1]) and datasets.Dataset.from_dict({"a": [1]}).num_rows == 1
sys.argv[1:] = "--model neurosim --metrics success".split()
run_evaluate()
"""


def test_the_wheel_holds_every_file_and_works_outside_the_checkout_beside_hugging_faces_datasets(tmp_path):
    def succeeds(*command, **environment):
        done = subprocess.run(command, cwd=tmp_path, env=os.environ | environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    [wheel] = tmp_path.glob("*.whl")
    packed = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}
    files = (path for path in (ROOT / "cimnli").rglob("*.*") if "__pycache__" not in path.parts)
    assert packed == {path.relative_to(ROOT).as_posix() for path in files}

    site = str(tmp_path / "site")  # the dependencies are those already installed
    succeeds(sys.executable, "-m", "pip", "install", "--no-deps", "--no-index", "--no-compile", "--target", site, wheel)
    succeeds(f"{site}/bin/generate-dataset", "--splits", "test", "--scenes", "1", PYTHONPATH=site)
    assert "Wrote runs/neurosim-test" in succeeds(sys.executable, "-c", _USE, site, PYTHONPATH=site)
    assert (tmp_path / "runs/neurosim-test/report.html").is_file()
