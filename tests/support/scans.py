"""Synthetic scans and photos of documents."""

import io
from pathlib import Path

import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

FONT_DIRECTORY = Path(matplotlib.get_data_path()) / "fonts" / "ttf"


def render_page(lines, *, size=(700, 420), font_size=28, font_file="DejaVuSans.ttf"):
    """Draw black text on white. Text after a tab is aligned to the right margin."""
    image = Image.new("RGB", size, "white")
    draw = ImageDraw.Draw(image)
    font = ImageFont.truetype(FONT_DIRECTORY / font_file, font_size)
    for index, line in enumerate(lines):
        left, _, right = line.partition("\t")
        top = 40 + index * font_size * 1.5
        draw.text((40, top), left, "black", font)
        draw.text((size[0] - 40, top), right, "black", font, anchor="ra")
    return image


def degrade_image(image, *, angle=0.0, seed=0):
    """Add rotation, blur, uneven lighting and noise."""
    rotated = image.rotate(angle, Image.Resampling.BICUBIC, expand=True, fillcolor=(120, 100, 80))
    pixels = np.asarray(rotated.filter(ImageFilter.GaussianBlur(0.7)), dtype=float)
    pixels *= np.linspace(0.95, 0.7, rotated.width)[np.newaxis, :, np.newaxis]
    pixels += np.random.default_rng(seed).normal(0, 6, pixels.shape)
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


def encode_image(image, image_format, **options):
    stream = io.BytesIO()
    image.save(stream, image_format, **options)
    return stream.getvalue()
