"""--verify passes a GPU that is right, and finds the layer of one that is wrong."""

import re

import pytest

from e2e import tiny
from harness import MODELS, assert_fails


@pytest.mark.parametrize("precision", ["f32", "bf16", "f16"])
@pytest.mark.parametrize("source", [tiny.RESNET, tiny.WINDOWS], ids=lambda path: path.stem)
def test_the_devices_agree(compile_cuda, source, precision):
    result = compile_cuda(source, "--precision", precision).run("--verify")
    assert re.search(r"verified: cpu:\S+ and cuda agree for 3 steps", result.stdout)
    for row in ("gradient +products", "gradient +gradients", "update +variables"):
        assert re.search(rf"^{row} +[1-9]", result.stdout, re.MULTILINE)


def test_the_devices_agree_on_unet(compile_cuda):
    model = compile_cuda(MODELS / "unet_industrial.tb", "-D", "image_size=16")
    # The setting takes the loss through each of its two terms.
    for dice_below in -1e9, 1e9:
        assert (
            "verified" in model.run("--verify", "--steps", 1, f"--dice-below={dice_below}").stdout
        )


@pytest.mark.parametrize("seed", range(4))
def test_padded_products_are_compared_too(compile_cuda, seed):
    model = compile_cuda(tiny.RESNET.with_name("odd_widths.tb"), "--precision", "bf16")
    table = model.run("--verify", "--seed", seed, "--steps", 1).stdout
    assert int(re.search(r"^gradient +products +(\d+)", table, re.MULTILINE)[1]) >= 11
    result = model.run("--verify", "--seed", seed, fault="conv:1", check=False)
    assert_fails(result, "at a result of layer `conv1`")


@pytest.mark.parametrize("option", ["--tf32", "--nondeterministic"])
def test_it_allows_for_what_the_options_trade(resnet, option):
    assert "verified" in resnet.run("--verify", "--steps", 1, option).stdout


def test_it_takes_data_and_starting_weights(resnet, pictures, tmp_path):
    resnet.run("--device", "cpu", "--steps", 3, "--out", tmp_path)
    options = ["--verify", "--data", pictures, "--steps", 5]
    tables = [
        resnet.run(*options, *more).stdout.partition("entry point")[2]
        for more in ([], ["--init", tmp_path / "weights.safetensors"])
    ]
    assert all("agree for 5 steps" in table for table in tables)
    assert tables[0] != tables[1]


@pytest.mark.parametrize("precision", ["f32", "bf16"])
@pytest.mark.parametrize(
    ("fault", "place", "call"),
    [
        ("conv:0", "at a result of layer `stem`", "conv@stem"),
        ("conv:3", "at a result of layer `block2.conv2`", "conv@conv2"),
        ("wgrad:2", "at `grad.block2.conv1.weight`", "conv@conv1"),
        # The CPU does not store this gradient, so the fault shows in the next.
        ("dgrad:0", "the last tensor to agree was `grad.block2.conv2.weight`", "conv@conv2"),
    ],
)
def test_it_finds_a_planted_fault(compile_cuda, precision, fault, place, call):
    model = compile_cuda(tiny.RESNET, "--precision", precision)
    result = model.run("--verify", fault=fault, check=False)
    assert_fails(result, "`gradient` of step 1", f"{place} ({tiny.line_of(tiny.RESNET, call)})")


@pytest.mark.parametrize(
    ("options", "settings", "message"),
    [
        ([], {"ranks": 2}, "takes one rank"),
        ([], {"gpus": 0}, "cannot run on a GPU"),
        (["--device", "cpu"], {}, "does not go with --device cpu"),
        (["--mode", "eval"], {}, "does not go with --mode"),
        (["--steps", 0], {}, "at least one step"),
    ],
)
def test_it_never_passes_without_comparing(resnet, options, settings, message):
    assert_fails(resnet.run("--verify", *options, check=False, **settings), message)
