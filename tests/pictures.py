"""Made-up pictures with enough detail to be matched."""

import io

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

WORDS = "hills rivers boats towers gardens bridges markets".split()


def photo(seed, size=(200, 160)):
    random = np.random.default_rng(seed)
    image = Image.fromarray(random.integers(256, size=(5, 5, 3), dtype=np.uint8)).resize((200, 160), Image.BICUBIC)
    for _ in range(60):
        corners = random.integers([200, 160]) + random.integers(-22, 22, (3, 2))
        ImageDraw.Draw(image).polygon(corners.ravel().tolist(), tuple(random.integers(30, 226, 3).tolist()))
    return image.filter(ImageFilter.GaussianBlur(0.6)).resize(size, Image.LANCZOS)


def slide(word, ground=None):
    image = ground.resize((640, 480)) if ground else Image.new("RGB", (640, 480), "white")
    lines = ["The year in figures", *(f"{own}: up by {7 * at} in the north" for at, own in enumerate(WORDS)), word]
    ImageDraw.Draw(image).text((40, 40), "\n".join(lines), "black", font_size=18, spacing=22)
    return image


def as_jpeg(image, quality):
    image.save(content := io.BytesIO(), "JPEG", quality=int(quality))
    return Image.open(content).convert("RGB")
