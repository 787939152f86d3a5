"""CIFAR-10's Python version gives the samples of its binary version, and none of it is run."""

import json
import os
import pickle
import struct

import numpy as np
import pytest

from harness import assert_fails, run
from parity.loading import DUMP_DATA, image_spec, load_samples

SPEC = image_spec(32, 32, purpose="train", classes=10)
IMAGES = np.random.default_rng(0).integers(0, 256, (5, 3072), dtype=np.uint8)
LABELS = [3, 0, 9, 9, 1]


def as_published(images, labels):
    """What Python 2's cPickle and NumPy 1 wrote."""
    dtype = b"cnumpy\ndtype\nq\x07U\x02u1K\x00K\x01\x87Rq\x08(K\x03U\x01|NNN"
    dtype += b"J\xff\xff\xff\xffJ\xff\xff\xff\xffK\x00tb"
    array = b"cnumpy.core.multiarray\n_reconstruct\nq\x03cnumpy\nndarray\nq\x04K\x00\x85U\x01b\x87R"
    array += b"q\x05(K\x01M" + struct.pack("<H", len(images)) + b"M\x00\x0c\x86" + dtype
    array += b"\x89T" + struct.pack("<I", images.size) + images.tobytes() + b"tb"
    numbers = b"".join(b"K" + bytes([label]) for label in labels)
    return b"\x80\x02}q\x01(U\x0bbatch_labelq\x02U\x15training batch 1 of 5U\x06labels]q\x09(" + (
        numbers + b"eU\x04data" + array + b"U\x09filenames]q\x0a(U\x05a.pngq\x0bh\x0beu."
    )


def write(folder, contents):
    path = folder / "cifar-10-batches-py" / "data_batch_1"
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(contents)
    return path


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    folder = tmp_path_factory.mktemp("binary")
    np.column_stack([np.uint8(LABELS), IMAGES]).tofile(folder / "data_batch_1.bin")
    return load_samples(folder, SPEC, folder)


def assert_same(path, expected, folder):
    loaded = load_samples(path, SPEC, folder)
    for name in "images", "labels":
        np.testing.assert_array_equal(loaded[name], expected[name])


@pytest.mark.filterwarnings("ignore:.*numpy.core:DeprecationWarning", "ignore:.*align")
def test_the_published_form(expected, tmp_path):
    contents = as_published(IMAGES, LABELS)
    np.testing.assert_array_equal(pickle.loads(contents, encoding="bytes")[b"data"], IMAGES)
    file = write(tmp_path, contents)
    for path in file, file.parent, tmp_path:
        assert_same(path, expected, tmp_path)


@pytest.mark.parametrize("protocol", range(2, 6))
@pytest.mark.parametrize(
    "batch",
    [
        {b"batch_label": b"", b"labels": LABELS, b"data": IMAGES, b"filenames": [b"a.png"] * 5},
        {"data": np.asfortranarray(IMAGES), "labels": np.array(LABELS), "scale": 0.5, "n": 2**70},
        {"data": IMAGES.reshape(-1, 3, 32, 32), "labels": list(np.uint8(LABELS))},
    ],
    ids=["as read", "column-major", "NumPy's scalars"],
)
def test_what_python_3_writes(batch, protocol, expected, tmp_path):
    assert_same(write(tmp_path, pickle.dumps(batch, protocol)), expected, tmp_path)


def refusal(folder, contents):
    return run(DUMP_DATA, write(folder, contents), json.dumps(SPEC), check=False)


@pytest.mark.parametrize("protocol", [2, 5])
def test_nothing_is_run(protocol, tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    contents = pickle.dumps({"data": IMAGES, "labels": LABELS, "more": Trap()}, protocol)
    assert_fails(refusal(tmp_path, contents), "data_batch_1", "asks to run `posix.mkdir`")
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (as_published(IMAGES, LABELS)[:9000], "it is truncated"),
        (as_published(IMAGES, LABELS[1:]), "`labels` has the shape [4], but there are 5 images"),
        (as_published(IMAGES, [0, 0, 10, 0, 0]), "data_batch_1[2] has the label 10"),
        (pickle.dumps({"data": IMAGES, "labels": [0, -1, 0, 0, 0]}), "image 1 has the label -1"),
        (pickle.dumps({"data": IMAGES, "labels": LABELS}, 0), "not a pickle of protocols 2 to 5"),
        (pickle.dumps({"data": IMAGES, "fine_labels": LABELS}), "has no `labels`"),
        (pickle.dumps({"data": IMAGES / 255, "labels": LABELS}), "`data` has NumPy's type `<f8`"),
        (pickle.dumps({"data": IMAGES[:, 1:].copy(), "labels": LABELS}), "is U8[5, 3071]"),
        (pickle.dumps([IMAGES, LABELS]), "does not hold a dictionary"),
        (b"\x80\x02Na.", "damaged at byte 3"),
        (b"\x80\x02" + b"(" * 4_000_001, "over the limit of 4000000 instructions"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_faults_are_named(contents, message, tmp_path):
    assert_fails(refusal(tmp_path, contents), "data_batch_1", message)
