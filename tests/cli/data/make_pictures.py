"""Writes the test pictures: 3 by 2 blocks of 8 pixels, saved in the ways that people save them."""

from pathlib import Path

import numpy as np
from PIL import Image

HERE = Path(__file__).parent
LEVELS = np.array([[0, 51, 102], [153, 204, 255]], np.uint8).repeat(8, 0).repeat(8, 1)
TURNS = Image.Transpose
# What stores an upright picture under each EXIF orientation.
STORED = {
    2: TURNS.FLIP_LEFT_RIGHT,
    3: TURNS.ROTATE_180,
    4: TURNS.FLIP_TOP_BOTTOM,
    5: TURNS.TRANSPOSE,
    6: TURNS.ROTATE_90,
    7: TURNS.TRANSVERSE,
    8: TURNS.ROTATE_270,
}

grey = Image.fromarray(LEVELS)
grey.save(HERE / "grey.png")
grey.convert("RGB").quantize(6).save(HERE / "palette.png")
Image.merge("RGBA", [grey, grey, grey, Image.new("L", grey.size, 128)]).save(HERE / "alpha.png")
Image.fromarray(LEVELS.astype(np.uint16) * 257).save(HERE / "deep.png")
Image.fromarray(np.array([[[255, 0, 0], [0, 51, 255]]], np.uint8)).save(HERE / "colour.png")
grey.convert("RGB").save(HERE / "progressive.jpg", quality=100, progressive=True)
grey.convert("CMYK").save(HERE / "inks.jpg", quality=100, optimize=True)
for orientation, turn in STORED.items():
    exif = Image.Exif()
    exif.endian = "<" if orientation % 2 else ">"
    exif[0x112] = orientation
    name = f"turned_{orientation}.{'png' if orientation == 4 else 'jpg'}"
    grey.transpose(turn).save(HERE / name, quality=100, optimize=True, exif=exif)

grey.save(HERE / "lossless.webp", lossless=True)
grey.save(HERE / "palette.bmp")
grey.convert("RGB").save(HERE / "colour.bmp")
grey.save(HERE / "grey.tif", compression="tiff_lzw")
grey.convert("CMYK").save(HERE / "inks.tif", compression="tiff_adobe_deflate")
Image.fromarray(np.array([[1, 258], [515, 65535]], np.uint16)).save(HERE / "deep.tif")
later = {"save_all": True, "append_images": [grey.transpose(TURNS.ROTATE_180)]}
grey.save(HERE / "animated.gif", **later)
grey.save(HERE / "animated.webp", lossless=True, **later)
exif = Image.Exif()
exif[0x112] = 6
turned = grey.transpose(STORED[6])
turned.save(HERE / "turned_6.webp", lossless=True, exif=exif)
turned.convert("CMYK").save(HERE / "turned_6.tif", compression="tiff_lzw", exif=exif)

# Drawings in black and in white, on a transparent ground that has the same colour.
for name, ink in {"black": 0, "white": 255}.items():
    drawing = Image.fromarray(np.array([[[ink] * 3 + [alpha] for alpha in (255, 0)]] * 2, np.uint8))
    drawing.save(HERE / f"{name}_drawing.png")
    if not ink:
        drawing.save(HERE / "black_drawing.gif")
        drawing.save(HERE / "black_drawing.webp", lossless=True)
        drawing.save(HERE / "black_drawing.tif")
