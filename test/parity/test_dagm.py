"""The reader of DAGM's folders against Pillow, however the files were saved."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image
from safetensors import safe_open

from e2e.tiny import read_predictions
from harness import MODELS, assert_fails, read_summary, run, shared_data, tbrun
from parity.test_data import DUMP_DATA

SIDE = 8
HEADER = "image_filepath,lbl_image_filepath,is_defective"
ROWS = ["0003.PNG,0003_label.PNG,1", "0001.PNG,0001_label.PNG,1", "0002.PNG,,0"]


def write_split(folder, clean, defective):
    """A mask is white where its image is bright."""
    (folder / "Label").mkdir(parents=True)
    for number in (*clean, *defective):
        pixels = np.random.default_rng(number).integers(0, 256, (SIDE, SIDE), dtype=np.uint8)
        Image.fromarray(pixels).save(folder / f"{number:04}.PNG")
        if number in defective:
            mask = np.uint8(255) * (pixels >= 128)
            Image.fromarray(mask).save(folder / "Label" / f"{number:04}_label.PNG")
    (folder / "Label" / "Labels.txt").write_text("1\r\n0001\t1\t0001.PNG\t0\t0001_label.PNG\r\n")
    (folder / "Thumbs.db").touch()


@pytest.fixture
def class1(tmp_path):
    folder = tmp_path / "data" / "raw_images" / "private" / "Class1"
    write_split(folder / "Train", clean=[2], defective=[1, 3])
    write_split(folder / "Test", clean=[5], defective=[4])
    return folder


@pytest.fixture
def load(tmp_path):
    """Gives each input, the samples' `names` and the `log`; or with `fails`, checks the message."""

    def load(path, *stages, purpose="eval", side=SIDE, fails=(), **source):
        inputs = [{"name": n, "type": "F32", "shape": [side, side, 1]} for n in ("images", "masks")]
        inputs.append({"name": "defective", "type": "I32", "shape": []})
        stages = [["defects", {"channels": 1} | source], *stages]
        spec = json.dumps({"purpose": purpose, "inputs": inputs, "stages": stages})
        result = run(DUMP_DATA, path, spec, tmp_path / "dump", check=not fails)
        if fails:
            return assert_fails(result, *fails)
        with safe_open(tmp_path / "dump", "np") as file:
            names = [name.rpartition("/")[2] for name in json.loads(file.metadata()["names"])]
            tensors = {spec["name"]: file.get_tensor(spec["name"]) for spec in inputs}
        return tensors | {"names": names, "log": result.stdout}

    return load


def assert_same(data, expected):
    for name in "images", "masks", "defective":
        np.testing.assert_array_equal(data[name], expected[name], err_msg=name)


@pytest.mark.parametrize("side", [512, 96])
def test_the_sample_is_read_as_pillow_reads_it(load, side):
    split = shared_data("dagm/Class1/Train")
    data = load(split, ["stretch", {"size": side}], side=side)
    assert list(data["defective"]) == [0, 1, 0, 1, 1]
    for name, image, mask in zip(data["names"], data["images"], data["masks"], strict=True):
        label = split / "Label" / name.replace(".", "_label.")
        for path, values in (split / name, image), (label, mask):
            picture = Image.open(path) if path.exists() else Image.new("L", (512, 512))
            expected = picture.resize((side, side), Image.Resampling.BILINEAR)
            np.testing.assert_array_equal(np.rint(values[..., 0] * 255), expected)


def test_training_may_leave_out_the_clean_images(load, class1):
    data = load(class1, purpose="train", samples="defective")
    assert sorted(data["names"]) == ["0001.PNG", "0003.PNG"]
    assert "2 defective images (of 3)" in data["log"]
    assert load(class1)["names"] == ["0004.PNG", "0005.PNG"]


def test_a_mask_moves_with_its_image_and_keeps_its_values(load, tmp_path):
    write_split(tmp_path / "Train", clean=[], defective=range(60))
    plain = load(tmp_path / "Train")["images"]
    stages = ["flip", {}], ["random_turn", {"most": 2}], ["normalize", {"mean": 0.5, "std": 0.5}]
    data = load(tmp_path / "Train", *stages)
    np.testing.assert_array_equal(data["masks"], data["images"] > 0)
    seen = set()
    for before, after in zip(2 * plain - 1, data["images"], strict=True):
        ways = [np.rot90(x, turns) for x in (before, before[:, ::-1]) for turns in range(4)]
        seen.add(next(i for i, way in enumerate(ways) if np.allclose(way, after, atol=1e-6)))
    assert seen == {0, 1, 2, 4, 5, 6}


def test_a_crop_after_a_turn_takes_the_right_part(load, class1):
    turned = load(class1 / "Train", ["random_turn", {}])
    cropped = load(class1 / "Train", ["random_turn", {}], ["center_crop", {"size": 3}], side=3)
    assert not np.array_equal(turned["images"], load(class1 / "Train")["images"])
    for name in "images", "masks":
        np.testing.assert_array_equal(cropped[name], turned[name][:, 2:5, 2:5])


def test_the_class_is_found_from_above(load, class1, tmp_path):
    write_split(class1.with_name("class_10") / "Class10" / "Test", clean=[], defective=[9])
    (tmp_path / "data" / "raw_images" / "public" / "Class1").mkdir(parents=True)
    for path in class1, f"{class1}/", class1 / "Test", class1.parent, tmp_path / "data":
        assert load(path)["names"] == load(path, class_id=1)["names"] == ["0004.PNG", "0005.PNG"]
    assert load(tmp_path / "data", class_id=10)["names"] == ["0009.PNG"]
    load(tmp_path / "data", class_id=2, fails=["no Class2", "`-D class_id` among 1, 10"])
    load(class1 / "Test", class_id=2, fails=["holds class 1", "-D class_id=1"])
    shutil.copytree(class1, tmp_path / "data" / "Class1")
    load(tmp_path / "data", fails=["both", class1, "give the path of one"])


@pytest.mark.parametrize(
    ("lines", "end", "encoding"),
    [
        ([HEADER, *ROWS], "\n", "utf-8"),
        (ROWS, "\r\n", "utf-8-sig"),
        (["DAGM class 1", "", HEADER.upper(), *ROWS, ",,", ""], "\r", "utf-16"),
        ([line.replace(",", ";").lower() for line in (HEADER, *ROWS)], "\n\n", "utf-8"),
        (["\t".join(line.split(",")[::-1]) for line in (HEADER, *ROWS)], "\n", "utf-8"),
        (
            [HEADER, *(rf"Train\{row}".replace(",0003", ",Label/0003") for row in ROWS)],
            "\n",
            "ascii",
        ),
        ([HEADER, ROWS[0][:-1] + "TRUE", ROWS[1] + ".0", '"0002.PNG","","no"'], "\n", "utf-8"),
    ],
)
def test_a_list_changes_nothing(load, class1, lines, end, encoding):
    expected = load(class1, purpose="train")
    (class1 / "Train_List.CSV").write_bytes(end.join(lines).encode(encoding))
    data = load(class1, purpose="train")
    assert "as Train_List.CSV lists them" in data["log"]
    assert_same(data, expected)


@pytest.mark.parametrize("change", [str.lower, str.upper])
@pytest.mark.parametrize("listed", [False, True])
def test_letter_case_changes_nothing(load, class1, change, listed):
    expected = load(class1, purpose="train")
    if listed:
        (class1 / "train_list.csv").write_text("\n".join([HEADER, *ROWS]))
    for path in sorted([class1, *class1.rglob("*")], reverse=True):
        path.rename(path.with_name(change(path.name)))
    assert_same(load(class1.parent, purpose="train"), expected)


def test_a_list_may_choose_some_images(load, class1):
    (class1 / "train_list.csv").write_text("\n".join([HEADER, ROWS[0]]))
    data = load(class1 / "Train")
    assert data["names"] == ["0003.PNG"]
    assert "skipped 2 files not in the list (0001.PNG, ...)" in data["log"]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("0007.PNG,,0", "Train/0007.PNG"),
        ("0002.PNG,0002_label.PNG,1", "Train/Label/0002_label.PNG"),
        ("0003.png,0003_label.PNG,1", "listed twice"),
        ("0001.PNG,,0", "listed as clean, but has the mask"),
        ("0001.PNG,0003_label.PNG,1", "listed with 0003_label.PNG, but has the mask"),
        ("0001.PNG,,1", "must be the mask of this defective image, but is missing"),
        ("0002.PNG,0001_label.PNG,0", "must be empty for a clean image"),
        ("0002.PNG,,2", "`is_defective` must be 0 or 1, but is `2`"),
        (",,1", "`image_filepath` must be"),
    ],
)
def test_a_wrong_row_is_named_by_its_line(load, class1, row, message):
    (class1 / "train_list.csv").write_text("\n".join([HEADER, ROWS[0], row]))
    load(class1 / "Train", fails=["train_list.csv:3: ", message])


@pytest.mark.parametrize(
    ("name", "picture", "message"),
    [
        ("Label/0004_label.PNG", Image.new("L", (8, 6), 255), "mask is 8x6, but its image is 8x8"),
        ("Label/0004_label.PNG", Image.new("L", (8, 8), 1), "brightest pixel is 1"),
        ("Label/0004_label.PNG", Image.new("RGB", (8, 8), "lime"), "brightest pixel is 150"),
        ("Label/0005_label.bmp", Image.new("L", (8, 8), 255), "neither a JPEG nor a PNG"),
        ("Label/0005_mask.PNG", Image.new("L", (8, 8), 255), "belongs to no image"),
        ("0004.jpg", Image.new("L", (8, 8)), "has both 0004.PNG and 0004.jpg"),
        ("0005.PNG", Image.new("L", (9, 8)), "the model takes 8x8"),
    ],
)
def test_a_wrong_file_is_named(load, class1, name, picture, message):
    picture.save(class1 / "Test" / name)
    load(class1, fails=[name, message])


@pytest.mark.parametrize("mode", ["LA", "RGBA"])
def test_a_mask_may_be_white_on_transparent(load, class1, mode):
    expected, path = load(class1), class1 / "Test/Label/0004_label.PNG"
    white = Image.new(mode, (SIDE, SIDE), "white")
    white.putalpha(Image.open(path))
    white.save(path)
    assert_same(load(class1), expected)


def test_a_mask_may_lie_beside_its_image(load, class1):
    expected = load(class1)
    (class1 / "Test/Label/0004_label.PNG").rename(class1 / "Test/0004_label.PNG")
    Image.new("L", (SIDE, SIDE)).save(class1 / "Test/0006.tif")
    data = load(class1)
    assert_same(data, expected)
    assert "skipped 1 file not JPEG or PNG (0006.tif)" in data["log"]


def test_the_list_is_found_beside_a_link_to_the_split(load, class1, tmp_path):
    (class1 / "Train").symlink_to((class1 / "Train").rename(tmp_path / "elsewhere"))
    (class1 / "train_list.csv").write_text("\n".join([HEADER, ROWS[0]]))
    for path in class1, class1 / "Train", f"{class1}/Train/":
        assert load(path, purpose="train")["names"] == ["0003.PNG"]


def test_other_layouts_are_explained(load, class1):
    load(class1 / "Test" / "0004.PNG", fails=["one image with no mask"])
    load(class1 / "Test" / "Thumbs.db", fails=["an archive must be unpacked"])
    shutil.rmtree(class1 / "Test" / "Label")
    load(class1, fails=["no `Label` folder"])
    (class1 / "Test" / "Label").mkdir()
    load(class1, samples="defective", fails=["found 0 defective images (of 2)"])


def test_unet_trains_on_fewer_images_than_a_batch_and_predicts(compile_model, class1, tmp_path):
    artifact = compile_model(MODELS / "unet_industrial.tb", "--target", "cpu", image_size=16)
    out = tmp_path / "run"
    options = ["--data", tmp_path / "data", "--epochs", 0.02, "--check-replicas", "--out", out]
    assert "an epoch is 250 steps of 4 samples" in tbrun(artifact, *options, ranks=2).stdout
    assert (read_summary(out)["steps"], read_summary(out)["eval"]["samples"]) == (5, 2)

    shutil.rmtree(class1 / "Train" / "Label")
    places = {class1: [4, 5], class1 / "Train": [1, 2, 3], class1 / "Test" / "0005.PNG": [5]}
    for index, (path, numbers) in enumerate(places.items()):
        options = ["--mode", "predict", "--data", path, "--init", out / "weights.safetensors"]
        tbrun(artifact, *options, "--out", tmp_path / str(index))
        names = [line["sample"][-8:] for line in read_predictions(tmp_path / str(index))]
        assert names == [f"{number:04}.PNG" for number in numbers]
