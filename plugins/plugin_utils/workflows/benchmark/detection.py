"""The controller's part of the YOLOv3 example: validates the model and the image, and reads the labels."""

from pathlib import Path

lazy import yaml

from ....module_utils.core.errors import ProvisioningError
from .inputs import ALL_INPUTS, Shapes, format_shape
from .model import Model

DEFAULT_IMAGE_PIXELS = 608
IMAGE_SIGNATURES = (b"\xff\xd8\xff", b"\x89PNG", b"BM", b"RIFF")
# The classes of the COCO data set (cocodataset.org, CC BY 4.0), in its order.
COCO_LABELS = (
    "person,bicycle,car,motorcycle,airplane,bus,train,truck,boat,traffic light,fire hydrant,stop sign,"
    "parking meter,bench,bird,cat,dog,horse,sheep,cow,elephant,bear,zebra,giraffe,backpack,umbrella,handbag,"
    "tie,suitcase,frisbee,skis,snowboard,sports ball,kite,baseball bat,baseball glove,skateboard,surfboard,"
    "tennis racket,bottle,wine glass,cup,fork,knife,spoon,bowl,banana,apple,sandwich,orange,broccoli,carrot,"
    "hot dog,pizza,donut,cake,chair,couch,potted plant,bed,dining table,toilet,tv,laptop,mouse,remote,"
    "keyboard,cell phone,microwave,oven,toaster,sink,refrigerator,book,clock,vase,scissors,teddy bear,"
    "hair drier,toothbrush"
)


def validate_image(path: Path) -> None:
    with path.open("rb") as stream:
        if not stream.read(4).startswith(IMAGE_SIGNATURES):
            raise ProvisioningError(f"{path} is not a JPEG, PNG, BMP or WebP image.", "Convert it to one.")


def get_detection_shapes(model: Model, requested_shapes: Shapes) -> Shapes:
    """Return `requested_shapes` with the image input's shape. An unnamed shape applies to that input."""
    shapes = {spec["name"]: spec["shape"] or [] for spec in model.inputs}
    images = [name for name, shape in shapes.items() if len(shape) == 4 and shape[1] in (3, -1)]
    sizes = {name for name, shape in shapes.items() if shape[1:] == [2]}
    is_valid = sizes == {"im_shape", "scale_factor"} or (len(sizes) == 1 and "scale_factor" not in sizes)
    if len(images) != 1 or len(sizes) + 1 != len(shapes) or not is_valid:
        inputs = ", ".join(f"{name} ({format_shape(shape)})" for name, shape in shapes.items()) or "unknown"
        raise ProvisioningError(
            f"{model.name} is not a YOLOv3 as PaddleDetection exports it. Its inputs are: {inputs}.",
            "Use a model whose inputs are an image and its size, or unset benchmark_picture.",
        )
    result = {images[0] if name == ALL_INPUTS else name: shape for name, shape in requested_shapes.items()}
    default_size = [DEFAULT_IMAGE_PIXELS if size < 0 else size for size in shapes[images[0]][2:]]
    shape = result.setdefault(images[0], [1, 3, *default_size])
    if shape[:2] != [1, 3]:
        raise ProvisioningError(
            f"{format_shape(shape)} is not the shape of one RGB image.",
            "Start it with 1x3 in benchmark_shapes.",
        )
    return result


def read_labels(model: Model, labels_path: Path | None) -> list[str]:
    """Read `labels_path`, else the export's infer_cfg.yml. Otherwise use COCO's if the class count matches."""
    config_paths = [Path(file).with_name("infer_cfg.yml") for file in list(model.files.values())[:1]]
    path = labels_path or next(filter(Path.is_file, config_paths), None)
    if path is None:
        return COCO_LABELS.split(",") if model.class_count == len(COCO_LABELS.split(",")) else []
    try:
        text = path.read_text(encoding="utf-8-sig")
        if path.suffix != ".yml":
            return [label.strip() for label in text.strip().splitlines()]
        # BaseLoader keeps labels such as `no` and `007` as strings.
        return [label.strip() for label in yaml.load(text, yaml.BaseLoader)["label_list"]]
    except ValueError, yaml.YAMLError, LookupError, TypeError, AttributeError:
        remedy = "Set benchmark_labels to a UTF-8 file with one name per line."
        raise ProvisioningError(f"{path} has no list of labels.", remedy) from None
