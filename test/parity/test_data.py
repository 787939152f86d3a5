"""The loader against Pillow, torchvision and the safetensors package."""

import functools
import gzip
import io
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import save_file
from torchvision import transforms
from torchvision.datasets import ImageFolder

from harness import assert_fails, run, shared_data
from parity.loading import DUMP_DATA, image_spec, load_samples

MEAN, STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
FILTERS = {
    "bilinear": transforms.InterpolationMode.BILINEAR,
    "bicubic": transforms.InterpolationMode.BICUBIC,
}


@pytest.fixture
def load(tmp_path):
    """Runs the loader over a path, and returns each input and the samples' `names`."""
    return functools.partial(load_samples, scratch=tmp_path)


def as_bytes(images):
    return np.rint(images * 255).astype(int)


def picture(width, height, seed=0):
    """Smooth colours under sharp noise, which shows any shift and makes bicubic overshoot."""
    random = np.random.default_rng(seed)
    coarse = Image.fromarray(random.integers(0, 256, (4, 4, 3), dtype=np.uint8))
    smooth = np.asarray(coarse.resize((width, height)), dtype=int)
    noisy = smooth + random.integers(-90, 90, smooth.shape)
    return Image.fromarray(noisy.clip(0, 255).astype(np.uint8))


def pillow_pixels(path, mode):
    with Image.open(path) as image:
        if image.mode.startswith("I"):
            # Pillow's conversion clips 16-bit grey to white instead of scaling it.
            image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
        return np.atleast_3d(np.asarray(image.convert("RGBA").convert(mode), dtype=int))


def assert_decodes_like_pillow(load, path):
    for channels, mode in [(3, "RGB"), (1, "L")]:
        expected = pillow_pixels(path, mode)
        actual = load(path, image_spec(*expected.shape[:2], channels=channels))["images"][0]
        # Pillow brings its own libjpeg, whose version may round differently.
        assert np.abs(as_bytes(actual) - expected).max() <= 2, path


def jpeg_bytes(image, **options):
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", **options)
    return buffer.getvalue()


def as_ycck(cmyk_jpeg):
    """Sets the Adobe marker's colour transform, so that the same data is read as YCCK."""
    data = bytearray(cmyk_jpeg)
    data[data.index(b"Adobe") + 11] = 2
    return bytes(data)


JPEGS = {
    "444": lambda image: jpeg_bytes(image, subsampling="4:4:4"),
    "422": lambda image: jpeg_bytes(image, subsampling="4:2:2"),
    "420": lambda image: jpeg_bytes(image, subsampling="4:2:0"),
    "progressive": lambda image: jpeg_bytes(image, progressive=True),
    "restarts": lambda image: jpeg_bytes(image, restart_marker_blocks=3),
    "grey": lambda image: jpeg_bytes(image.convert("L")),
    "cmyk": lambda image: jpeg_bytes(with_black_ink(image)),
    "ycck": lambda image: as_ycck(jpeg_bytes(with_black_ink(image))),
    "trailing-bytes": lambda image: jpeg_bytes(image) + b"\0" * 20,
}


def with_black_ink(image):
    return Image.merge("CMYK", [*image.split(), picture(*image.size, seed=1).convert("L")])


@pytest.mark.parametrize("kind", JPEGS)
def test_jpeg_decodes_like_pillow(load, tmp_path, kind):
    path = tmp_path / "image.JPEG"
    path.write_bytes(JPEGS[kind](picture(61, 45)))
    assert_decodes_like_pillow(load, path)


@pytest.mark.parametrize("mode", ["RGBA", "RGB", "LA", "L", "P", "1"])
def test_png_named_jpeg_decodes_like_pillow(load, tmp_path, mode):
    image = picture(37, 21)
    image.putalpha(picture(37, 21, seed=1).convert("L"))
    path = tmp_path / "image.JPEG"
    image.convert(mode).save(path, "PNG")
    assert_decodes_like_pillow(load, path)


def test_awkward_images_decode_like_pillow(load):
    paths = [path for path in shared_data("awkward-images").iterdir() if path.is_file()]
    assert len(paths) == 17
    for path in paths:
        assert_decodes_like_pillow(load, path)


@pytest.mark.parametrize("kind", JPEGS)
def test_part_of_a_jpeg_equals_that_part_of_the_whole(load, tmp_path, kind):
    folder = tmp_path / "copies"
    folder.mkdir()
    data = JPEGS[kind](picture(83, 70))
    for copy in range(100):
        (folder / f"{copy}.jpg").write_bytes(data)
    whole = as_bytes(load(folder / "0.jpg", image_spec(70, 83))["images"][0])
    windows = np.lib.stride_tricks.sliding_window_view(whole, (9, 9, 3))
    known = {window.tobytes() for window in windows.reshape(-1, 9, 9, 3)}
    crops = as_bytes(load(folder, image_spec(9, 9, ["random_crop", {"size": 9}]))["images"])
    assert all(crop.tobytes() in known for crop in crops)


@pytest.mark.parametrize("kind", JPEGS)
def test_truncated_jpeg_fails_even_if_the_crop_is_intact(tmp_path, kind):
    path = tmp_path / "cut.jpg"
    path.write_bytes(JPEGS[kind](picture(80, 160))[:-60])
    spec = image_spec(8, 8, ["center_crop", {"size": 8}])
    result = run(DUMP_DATA, path, json.dumps(spec), tmp_path / "out", check=False)
    assert_fails(result, path, "truncated")


@pytest.mark.parametrize("mode", ["RGB", "L"])
@pytest.mark.parametrize("name", FILTERS)
@pytest.mark.parametrize(("resize", "crop"), [(32, 28), (33, 28), (20, 25), (64, 64)])
def test_resize_and_center_crop_equal_torchvision(load, tmp_path, mode, name, resize, crop):
    folder = tmp_path / "sizes"
    folder.mkdir()
    sizes = [(1, 1), (2, 40), (32, 32), (33, 64), (500, 31), (375, 500), (301, 203)]
    sizes += [(width, 32) for width in range(33, 41)]
    for width, height in sizes:
        picture(width, height).save(folder / f"{width}x{height}.png")
    stages = ["resize", {"size": resize, "filter": name}], ["center_crop", {"size": crop}]
    loaded = load(folder, image_spec(crop, crop, *stages, channels=len(mode)))

    reference = transforms.Compose(
        [transforms.Resize(resize, FILTERS[name]), transforms.CenterCrop(crop)]
    )
    assert len(loaded["names"]) == len(sizes)
    for path, actual in zip(loaded["names"], as_bytes(loaded["images"]), strict=True):
        with Image.open(path) as image:
            expected = np.atleast_3d(reference(image.convert(mode)))
        np.testing.assert_array_equal(actual, expected, err_msg=path)


def test_imagenet_evaluation_equals_torchvision(load, tmp_path):
    source = shared_data("imagenet")
    root = tmp_path / "imagenet"
    for folder in sorted((source / "one-per-class").iterdir())[::8]:
        shutil.copytree(folder, root / "val" / folder.name)
    shutil.copy(source / "synsets.txt", root)
    stages = (
        ["resize", {"size": 235, "filter": "bicubic"}],
        ["center_crop", {"size": 224}],
        ["normalize", {"mean": MEAN, "std": STD}],
    )
    loaded = load(root, image_spec(224, 224, *stages, purpose="eval"))

    steps = [transforms.Resize(235, FILTERS["bicubic"]), transforms.CenterCrop(224)]
    steps += [transforms.ToTensor(), transforms.Normalize(MEAN, STD)]
    reference = ImageFolder(root / "val", transforms.Compose(steps))
    synsets = (source / "synsets.txt").read_text().split()
    assert loaded["names"] == [path for path, _ in reference.samples]
    assert list(loaded["labels"]) == [synsets.index(Path(n).parent.name) for n in loaded["names"]]
    for actual, (expected, _) in zip(loaded["images"], reference, strict=True):
        np.testing.assert_allclose(actual, expected.permute(1, 2, 0), atol=2 / 255 / min(STD))


def test_random_resized_crop_is_distributed_like_torchvision(load, tmp_path):
    # Red is x and green is y, so a crop's corners tell where it came from.
    y, x = np.mgrid[:120, :250]
    ramps = Image.fromarray(np.stack([x, y, 0 * x], axis=-1).astype(np.uint8))
    folder = tmp_path / "copies"
    folder.mkdir()
    ramps.save(folder / "0.png")
    for copy in range(1, 2000):
        (folder / f"{copy}.png").hardlink_to(folder / "0.png")
    stage = ["random_resized_crop", {"size": 8, "area": [0.08, 1], "aspect": [3 / 4, 4 / 3]}]
    ours = as_bytes(load(folder, image_spec(8, 8, stage))["images"])
    torch.manual_seed(0)
    reference = transforms.RandomResizedCrop(8)
    theirs = np.stack([np.asarray(reference(ramps), dtype=int) for _ in ours])

    def edges(crops):
        first, last = crops[:, 0, 0, :2], crops[:, -1, -1, :2]
        return np.concatenate([first, last, last - first], axis=1).T

    for a, b in zip(edges(ours), edges(theirs), strict=True):
        # Kolmogorov-Smirnov; two such samples of one distribution pass 999 times in 1000.
        gap = max(abs((a <= value).mean() - (b <= value).mean()) for value in range(256))
        assert gap < 0.062


def test_cifar_equals_its_records(load):
    folder = shared_data("cifar10")
    records = np.fromfile(folder / "cifar-10-batches-bin/test_batch.bin", np.uint8)
    records = records.reshape(-1, 3073)
    loaded = load(folder, image_spec(32, 32, purpose="eval", classes=10))
    np.testing.assert_array_equal(loaded["labels"], records[:, 0])
    expected = records[:, 1:].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1)
    np.testing.assert_array_equal(as_bytes(loaded["images"]), expected)


def test_fashion_mnist_equals_its_files(load):
    folder = Path("/usr/share/datasets/fashion-mnist")
    if not folder.exists():
        pytest.skip("needs Debian's dataset-fashion-mnist")
    images, labels = (
        np.frombuffer(gzip.decompress((folder / name).read_bytes()), np.uint8, offset=header)
        for name, header in [("t10k-images-idx3-ubyte.gz", 16), ("t10k-labels-idx1-ubyte.gz", 8)]
    )
    loaded = load(folder, image_spec(28, 28, channels=1, purpose="eval", classes=10))
    np.testing.assert_array_equal(loaded["labels"], labels)
    np.testing.assert_array_equal(as_bytes(loaded["images"]).ravel(), images)


def test_safetensors_of_every_type_convert_like_torch(load, tmp_path):
    every_pattern = torch.arange(-(2**15), 2**15, dtype=torch.int16).reshape(2, -1)
    tensors = {
        "f16": every_pattern.clone().view(torch.float16),
        "bf16": every_pattern.clone().view(torch.bfloat16),
        "f64": torch.tensor([[0.1], [-1e30]], dtype=torch.float64),
        "bool": torch.tensor([[True], [False]]),
    }
    for name in ["uint8", "int8", "uint16", "int16", "uint32", "int32", "uint64", "int64"]:
        limits = torch.iinfo(getattr(torch, name))
        extremes = [[limits.min], [min(limits.max, 2**63 - 1)]]
        tensors[name] = torch.tensor(extremes, dtype=getattr(torch, name))
    save_file(tensors, tmp_path / "all.safetensors")
    inputs = [
        {"name": name, "type": "F32" if x.is_floating_point() else "I64", "shape": x.shape[1:]}
        for name, x in tensors.items()
    ]
    spec = {"purpose": "train", "inputs": inputs, "stages": [["tensors", {}]]}
    loaded = load(tmp_path / "all.safetensors", spec)
    for name, tensor in tensors.items():
        expected = tensor.float() if tensor.is_floating_point() else tensor.long()
        np.testing.assert_array_equal(loaded[name], expected.numpy(), err_msg=name)
