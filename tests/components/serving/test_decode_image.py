import io
import struct
import zlib

import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps

from components.serving import runtime
from components.serving.runtime import decode_image

PIXELS = cv2.resize(np.random.default_rng(0).integers(0, 256, (2, 5, 3), np.uint8), (100, 40))
GREY = PIXELS[..., 0]
MODES = {
    "JPEG": "RGB L CMYK",
    "PNG": "RGB RGBA L LA P 1",
    "TIFF": "RGB RGBA L LA P 1 CMYK F I",
    "WEBP": "RGB RGBA",
    "BMP": "RGB P",
    "GIF": "P",
    "AVIF": "RGB RGBA",
    "JPEG2000": "RGB",
    "PPM": "RGB L 1",
}


def saved(image, kind, **options):
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return buffer.getvalue()


def difference(decoded, expected):
    assert decoded.dtype == np.uint8
    assert decoded.shape == np.shape(expected)
    return np.abs(decoded - np.asarray(expected, float)).mean()


@pytest.mark.parametrize(("kind", "mode"), [(kind, mode) for kind, modes in MODES.items() for mode in modes.split()])
def test_every_format_and_mode_equals_pillow(kind, mode):
    image = Image.fromarray(PIXELS).convert(mode)
    if mode in ("RGBA", "LA"):
        image.putalpha(128)
    encoded = saved(image, kind)
    assert difference(decode_image(encoded), Image.open(io.BytesIO(encoded)).convert("RGB")) < 1.5


@pytest.mark.parametrize("pixels", [PIXELS, GREY], ids=["colour", "grey"])
@pytest.mark.parametrize(
    ("suffix", "dtype", "white"),
    [
        *[(suffix, np.uint16, 65535) for suffix in (".png", ".tiff", ".pnm", ".jp2")],
        *[(".tiff", np.float32, white) for white in (1, 255, 65535)],
        (".tiff", np.float64, 1),
        (".pfm", np.float32, 1),
        (".hdr", np.float32, 1),
    ],
)
def test_deep_images_are_scaled_to_eight_bits(pixels, suffix, dtype, white):
    stored = (np.atleast_3d(pixels)[..., ::-1] * (white / 255)).astype(dtype)
    decoded = decode_image(cv2.imencode(suffix, stored)[1].tobytes())
    assert difference(decoded, Image.fromarray(pixels).convert("RGB")) < 1


def test_a_stated_level_of_white_is_used():
    twelve_bits = b"P5\n# camera\n100 40\n4095\n" + np.rint(GREY * (4095 / 255)).astype(">u2").tobytes()
    assert np.array_equal(decode_image(twelve_bits)[..., 1], GREY)
    ten_bits = np.rint(PIXELS[..., ::-1] * (1023 / 255)).astype(np.uint16)
    assert (
        difference(decode_image(cv2.imencode(".avif", ten_bits, [cv2.IMWRITE_AVIF_DEPTH, 10])[1].tobytes()), PIXELS) < 3
    )


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "AVIF", "TIFF"])
def test_orientation(kind, orientation):
    image = Image.fromarray(PIXELS)
    image.getexif()[0x0112] = orientation
    encoded = saved(image, kind, exif=image.getexif().tobytes())
    assert difference(decode_image(encoded), ImageOps.exif_transpose(image)) < 4
    if kind != "TIFF":
        assert difference(decode_image(encoded, upright=False), PIXELS) < 4


@pytest.mark.parametrize("kind", MODES)
def test_a_cut_file_is_refused_and_bytes_after_the_end_are_not(kind):
    encoded = saved(Image.fromarray(PIXELS), kind)
    assert np.array_equal(decode_image(encoded + b"trailer" * 9), decode_image(encoded))
    for length in (0, 3, 17, 25, len(encoded) // 2, len(encoded) * 9 // 10):
        with pytest.raises(ValueError, match="not a readable image"):
            decode_image(encoded[:length])


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        *[(kind, {}) for kind in MODES],
        ("JPEG", {"progressive": True, "comment": b"\xff\xc0\x00\x11\x08\x00\x01\x00\x01"}),
        ("WEBP", {"lossless": True}),
        ("WEBP", {"xmp": b"extended"}),
        ("TIFF", {"big_tiff": True}),
    ],
)
def test_the_pixel_limit_is_checked_before_decoding(kind, options, monkeypatch):
    encoded = saved(Image.fromarray(PIXELS), kind, **options)
    monkeypatch.setattr(runtime, "MAX_PIXELS", 100 * 40)
    decode_image(encoded)
    monkeypatch.setattr(runtime, "MAX_PIXELS", 100 * 40 - 1)
    monkeypatch.delattr(cv2, "imdecode")
    with pytest.raises(runtime.ImageTooLarge, match="100×40 is past the limit"):
        decode_image(encoded)


def test_the_limit_is_the_stated_one():
    header = b"IHDR" + struct.pack(">IIBBBBB", 20_000, 12_501, 8, 2, 0, 0, 0)
    with pytest.raises(ValueError, match="250 million pixels"):
        decode_image(b"\x89PNG\r\n\x1a\n\0\0\0\x0d" + header + struct.pack(">I", zlib.crc32(header)))


@pytest.mark.parametrize("kind", MODES)
def test_a_damaged_header_gives_pixels_or_a_value_error(kind, monkeypatch):
    monkeypatch.setattr(runtime, "MAX_PIXELS", 10**6)
    random = np.random.default_rng(0)
    for _ in range(60):
        damaged = np.frombuffer(saved(Image.fromarray(PIXELS[:32, :32]), kind), np.uint8).copy()
        damaged[random.integers(0, min(len(damaged), 200), 2)] = random.integers(0, 256, 2)
        try:
            image = decode_image(damaged.tobytes())
        except ValueError:
            continue
        assert image.dtype == np.uint8
        assert image.shape[2:] == (3,)
