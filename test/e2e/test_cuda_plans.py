"""The real cuDNN, told of an H100, has a plan for every convolution that tbrun describes to it."""

import pytest

from e2e import tiny
from harness import MODELS, run
from stand_ins import TEST_BIN, require_cuda

CASES = [(path, {"batch": 256}) for path in sorted(MODELS.glob("*.tb"))]
CASES.append((tiny.WINDOWS, {"batch": 64, "side": 56, "width": 64}))


@pytest.mark.parametrize(("source", "constants"), CASES, ids=[path.stem for path, _ in CASES])
def test_every_convolution_has_a_plan(compile_model, source, constants):
    require_cuda()
    precisions = ["f32", "bf16", "f16"]
    artifacts = [
        compile_model(source, "--target", "cuda", "--precision", precision, **constants)
        for precision in precisions
    ]
    result = run(TEST_BIN / "find-plans", *artifacts, check=False)
    if "libcudnn.so.9 cannot be loaded" in result.stderr:
        pytest.skip("cuDNN is not installed")
    assert result.returncode == 0, str(result)
    if "conv" in source.read_text():
        for precision in precisions:
            assert f" {precision} convolution " in result.stdout
            assert f" {precision} filter gradient " in result.stdout
