"""YOLOv3 as PaddleDetection exports it: converts an image to inputs, and draws the detected boxes."""

import colorsys
import importlib
import os
from typing import Any, Dict, List, NamedTuple, Tuple

import numpy

from .....module_utils.operations.benchmark.types import Detection, InputSpec
from .engine import Feed

Image, ImageDraw, ImageFont, ImageOps = (
    importlib.import_module(f"PIL.{name}") for name in ("Image", "ImageDraw", "ImageFont", "ImageOps")
)

MEAN, STANDARD_DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
MAX_SIDE_PIXELS = 1280
MAX_BOX_COUNT = 300
# The height of Pillow's built-in font, which older releases have in this one size.
FONT_HEIGHT_PIXELS = 11


class Box(NamedTuple):
    class_id: int
    label: str
    score: float
    corners: List[float]


class Detector:
    def __init__(self, inputs: List[InputSpec], detection: Detection) -> None:
        self.inputs, self.labels, self.threshold = inputs, detection["labels"], detection["threshold"]
        path = detection["image"]
        try:
            # Phones store the orientation in an EXIF tag.
            self.image = ImageOps.exif_transpose(Image.open(path)).convert("RGB")
        except (OSError, Image.DecompressionBombError) as error:
            raise ValueError(f"The image {os.path.basename(path)} cannot be read: {error}") from None

    def create_feed(self) -> Feed:
        height, width = next(spec["shape"][2:] for spec in self.inputs if len(spec["shape"]) == 4)
        pixels = numpy.asarray(self.image.resize((width, height), Image.BICUBIC), "float32")
        tensor = ((pixels / 255 - MEAN) / STANDARD_DEVIATION).transpose(2, 0, 1)
        # The old export takes the original size. The new one divides the resized size by the factor.
        original = (self.image.height, self.image.width)
        sizes: Dict[str, Tuple[float, float]] = {}
        if len(self.inputs) == 3:
            sizes = {"im_shape": (height, width), "scale_factor": (height / original[0], width / original[1])}
        inputs = {}
        for spec in self.inputs:
            value = tensor if len(spec["shape"]) == 4 else sizes.get(spec["name"], original)
            inputs[spec["name"]] = numpy.array([value], spec["dtype"], order="C")
        return inputs

    def write_detections(self, output: Any, destination: str) -> Dict[str, object]:
        boxes = self._parse_boxes(output)
        self._draw_boxes(boxes).save(destination, "JPEG", quality=88)
        return {"boxes": [dict(zip(("class", "label", "score", "box"), box)) for box in boxes]}

    def _parse_boxes(self, output: Any) -> List[Box]:
        # Without a detection, Paddle returns no rows, or a single -1.
        if output.size <= 1:
            return []
        if output.shape[-1] != 6:
            raise ValueError(
                f"The first output has the shape {list(output.shape)}, and not rows of a class, a score and "
                "four corners. Export the model with its NMS."
            )
        finite_rows = [row for row in output.reshape(-1, 6).tolist() if numpy.isfinite(row).all()]
        rows = [row for row in finite_rows if row[0] >= 0 and row[1] >= self.threshold]
        boxes = []
        for class_id, score, *corners in sorted(rows, key=lambda row: -row[1])[:MAX_BOX_COUNT]:
            label = self.labels[int(class_id)] if class_id < len(self.labels) else f"class {int(class_id)}"
            boxes.append(Box(int(class_id), label, round(score, 4), [round(corner, 1) for corner in corners]))
        return boxes

    def _draw_boxes(self, boxes: List[Box]) -> Any:
        canvas = self.image.copy()
        canvas.thumbnail((MAX_SIDE_PIXELS, MAX_SIDE_PIXELS))
        scale, zoom = canvas.width / self.image.width, 2 if max(canvas.size) > 700 else 1
        draw = ImageDraw.Draw(canvas)
        for box in reversed(boxes):
            left, right = sorted(min(max(x * scale, 0), canvas.width - 1) for x in box.corners[0::2])
            top, bottom = sorted(min(max(y * scale, 0), canvas.height - 1) for y in box.corners[1::2])
            color = tuple(int(255 * part) for part in colorsys.hsv_to_rgb(box.class_id * 0.382 % 1, 0.6, 1))
            draw.rectangle((left, top, right, bottom), outline=color, width=2 * zoom)
            caption = _render_label(box, color, zoom)
            position = int(max(min(left, canvas.width - caption.width), 0)), int(max(top - caption.height, 0))
            canvas.paste(caption, position)
        return canvas


def _render_label(box: Box, color: Tuple[int, ...], zoom: int) -> Any:
    # The built-in font has Latin letters only.
    label = box.label if all(ord(char) < 256 for char in box.label) else f"class {box.class_id}"
    text, font = f"{label} {box.score:.2f}", ImageFont.load_default()
    caption = Image.new("RGB", (font.getmask(text).size[0] + 4, FONT_HEIGHT_PIXELS + 2), color)
    ImageDraw.Draw(caption).text((2, 0), text, fill="black", font=font)
    return caption.resize((caption.width * zoom, caption.height * zoom), Image.BICUBIC)
