"""Whatever a model returns, and however a file was saved, is taken as the image that it is."""

import struct
from io import BytesIO

import numpy as np
import pytest
import torch
from PIL import Image, ImageCms

import cimnli
from cimnli import CimnliError
from cimnli.datasets.storage.images import as_image, png, read_image

FORMS = """
import asyncio
from pathlib import Path
import numpy as np, torch
from cimnli.datasets.storage.images import png

def saved(image):
    image.save(path := Path(__file__).with_name("out.png"))
    return path

async def later(image):
    await asyncio.sleep(0)
    return image

def edit(image, text):
    pixels = np.array(image)
    tensor = torch.from_numpy(pixels).permute(2, 0, 1) / 255
    return RESULT
"""


@pytest.mark.parametrize(
    "result",
    [
        *("pixels", "pixels / 255", "pixels.astype(float)", "pixels[None]"),
        *("tensor", "tensor[None].requires_grad_()", "tensor.half()"),
        *("[image]", "(tensor,)", "saved(image)", "str(saved(image))", "png(image)", "later(image)"),
    ],
)
def test_each_form_of_a_result_is_its_image(evaluate, tiny, tmp_path, result):
    (file := tmp_path / "forms.py").write_text(FORMS.replace("RESULT", result))
    split = cimnli.Split(tiny, "test")
    source = split.image("test_000000")
    run = evaluate(f"{file}:edit", limit=1)
    assert read_image(run.folder / "predictions/test_000000_0.png").tobytes() == source.tobytes()
    assert cimnli.edit(source, "Remove it.", f"{file}:edit").image.tobytes() == source.tobytes()


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (None, "NoneType is not an image"),
        ([], "list of 0"),
        (np.zeros((2, 3, 16, 16)), "not one image"),
        (np.full((16, 16, 3), np.nan), "values run from"),
        (torch.linspace(-1, 1, 768).reshape(3, 16, 16), "from 0 to 1"),
        (b"text", "damaged, or is not"),
    ],
)
def test_what_is_no_image_or_is_ambiguous_gets_a_message(given, message):
    with pytest.raises(CimnliError, match=message):
        as_image(given)


def test_a_transparent_layer_lies_over_its_source():
    source, layer = Image.new("RGB", (8, 8), (10, 20, 30)), Image.new("RGBA", (16, 16), (255, 0, 0, 0))
    layer.putpixel((0, 0), (0, 200, 0, 255))
    layer.putpixel((1, 0), (210, 220, 230, 128))
    image = read_image(png(layer), source)
    assert [image.getpixel((x, 0)) for x in range(3)] == [(0, 200, 0), (110, 120, 130), (10, 20, 30)]


def display_p3():
    """sRGB's profile with Display P3's primaries, as adapted to D50."""
    profile = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    primaries = {
        b"rXYZ": (0.5151, 0.2412, -0.0011),
        b"gXYZ": (0.292, 0.6922, 0.0419),
        b"bXYZ": (0.1571, 0.0666, 0.7841),
    }
    for tag, xyz in primaries.items():
        [offset] = struct.unpack_from(">I", profile, profile.index(tag) + 4)
        struct.pack_into(">3i", profile, offset + 8, *(round(value * 65536) for value in xyz))
    return bytes(profile)


def test_a_wide_gamut_profile_is_brought_to_srgb():
    Image.new("RGB", (8, 8), (234, 51, 35)).save(file := BytesIO(), "PNG", icc_profile=display_p3())  # sRGB's red
    assert read_image(file.getvalue()).getpixel((0, 0)) == pytest.approx((255, 0, 0), abs=4)


@pytest.mark.parametrize("kind", ["PNG", "WEBP", "TIFF"])
def test_several_frames_get_a_message(kind):
    first, second = (Image.new("RGB", (8, 8), colour) for colour in ("red", "blue"))
    first.save(file := BytesIO(), kind, save_all=True, append_images=[second])
    with pytest.raises(CimnliError, match="several frames"):
        read_image(file.getvalue())
