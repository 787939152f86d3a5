"""Compressed exchanges of gradients give what GRACE defines, and keep the ranks identical."""

import functools
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file

from e2e import compressors as grace
from e2e import tiny
from harness import (
    MODELS,
    assert_fails,
    read_metrics,
    read_summary,
    shared_data,
    tbc,
    tbrun,
)

MODEL = Path(__file__).parent / "models" / "given_gradients.tb"
SHAPES = {"a": (20, 5, 3), "b": (37,)}
UPDATES = 4
RATIO = 0.1


def defines(**constants):
    return [word for name, value in constants.items() for word in ("-D", f"{name}={value}")]


def draw_gradients(count):
    random = np.random.default_rng(count)
    return {
        name: 0.01 * random.standard_normal((count, *shape), np.float32)
        for name, shape in SHAPES.items()
    }


def train(run, folder, gradients, *options, ranks=2):
    """Gives rank 0's variables at the end. Of an update's samples, rank r takes r, r + ranks..."""
    data = tiny.save(gradients, folder.with_suffix(".safetensors"))
    return tiny.state_after(run, folder, "--data", data, "--check-replicas", *options, ranks=ranks)


def traced(state, name):
    return state[f"{name}.w.trace"].reshape(len(state[f"{name}.w.trace"]), -1)


def means_of_ranks(samples, ranks=2, accumulate=1):
    return samples.astype(float).reshape(-1, accumulate, ranks, samples[0].size).mean(1)


def assert_traces(state, gradients, exchange_for, **launch):
    for name, samples in gradients.items():
        exchange = exchange_for(name)
        expected = [exchange(rows) for rows in means_of_ranks(samples, **launch)]
        np.testing.assert_allclose(traced(state, name), expected, rtol=1e-4, atol=1e-7)


@pytest.fixture
def on_cpu(build):
    return lambda **constants: functools.partial(tbrun, build(MODEL, **constants))


def with_memory(compress, memory="residual"):
    return lambda _: grace.Exchange(compress, memory)


TOPK = functools.partial(grace.topk, ratio=RATIO)
EXACT = {
    "fp16": lambda _: grace.fp16,
    "topk": with_memory(TOPK),
    # A tenth of the elements overflow the message at times, and at others do not fill it.
    "threshold": with_memory(lambda x: grace.threshold(x, 0.02, grace.room(x, RATIO))),
    "signsgd": lambda _: grace.Vote(momentum=0),
    "signum": lambda _: grace.Vote(momentum=0.9),
    "efsignsgd": lambda _: grace.EfSignSgd(),
    "onebit": with_memory(grace.onebit),
    "8bit": with_memory(grace.eight_bit),
}


def options_of(name):
    return defines(compress=name, ratio=RATIO, compress_threshold=0.02, compress_rank=2)


@pytest.mark.parametrize("name", EXACT)
def test_a_compressor_follows_its_definition(runner, tmp_path, name):
    gradients = draw_gradients(2 * UPDATES)
    state = train(runner(MODEL, *options_of(name)), tmp_path / "out", gradients)
    assert_traces(state, gradients, EXACT[name])


@pytest.mark.parametrize(("ranks", "accumulate"), [(1, 1), (3, 1), (2, 3)])
def test_a_rank_compresses_its_mean_once_an_update(runner, tmp_path, ranks, accumulate):
    gradients = {k: v * accumulate**0.5 for k, v in draw_gradients(ranks * accumulate * 4).items()}
    run = runner(MODEL, *options_of("threshold"))
    state = train(run, tmp_path / "out", gradients, "--accumulate", accumulate, ranks=ranks)
    assert_traces(state, gradients, EXACT["threshold"], ranks=ranks, accumulate=accumulate)


@pytest.mark.parametrize("memory", ["none", "dgc"])
def test_another_memory_can_be_chosen(on_cpu, tmp_path, memory):
    gradients = draw_gradients(2 * UPDATES)
    run = on_cpu(compress="topk", ratio=RATIO, compress_memory=memory)
    assert_traces(train(run, tmp_path / "out", gradients), gradients, with_memory(TOPK, memory))


def test_dgc_can_clamp_by_the_ranks_mean_norm(on_cpu, tmp_path):
    gradients = draw_gradients(2)
    gradients["b"][0, 5] = 3
    run = on_cpu(compress="topk", ratio=RATIO, compress_memory="dgc", compress_clip="true")
    bound = np.sqrt(np.mean(np.sum(gradients["b"] ** 2, 1)))
    assert traced(train(run, tmp_path / "out", gradients), "b")[0, 5] == pytest.approx(bound / 2)


def test_powersgd_follows_its_definition(runner, tmp_path):
    run, gradients = runner(MODEL, *options_of("powersgd")), draw_gradients(2 * UPDATES)
    first = train(run, tmp_path / "start", gradients, "--steps", 0, ranks=None)
    q = first["exchange.a.w.directions"].T.astype(float)
    state = train(run, tmp_path / "out", gradients)
    assert_traces(state, gradients, lambda name: grace.PowerSgd(SHAPES[name], q))


# The random compressors are given the same gradients again and again, with no memory.
DRAWS = 100


def sample(runner, tmp_path, name, gradients, ranks=None, draws=DRAWS):
    """The outcomes of each update, for each parameter."""
    run = runner(MODEL, *options_of(name), *defines(compress_memory="none", updates=DRAWS))
    repeated = {key: np.concatenate([rows] * draws) for key, rows in gradients.items()}
    state = train(run, tmp_path / f"{name}{ranks}", repeated, ranks=ranks)
    return {key: traced(state, key)[:draws] for key in gradients}


def assert_frequencies(hits, chances):
    """Each element's lies within 5 deviations of its chance, and so does their sum."""
    variances = chances * (1 - chances) / len(hits)
    errors = hits.mean(0) - chances
    assert np.all(np.abs(errors) <= 5 * np.sqrt(variances) + 2 / len(hits))
    assert abs(errors.sum()) <= 5 * np.sqrt(variances.sum())


ROUNDINGS = {
    "qsgd": functools.partial(grace.qsgd, levels=127),
    "terngrad": grace.terngrad,
    "natural": grace.natural,
}


@pytest.mark.parametrize("name", ROUNDINGS)
def test_random_rounding_has_the_right_outcomes_and_chances(runner, tmp_path, name):
    gradients = draw_gradients(1)
    if name == "natural":
        gradients["b"][0, :6] = [0, 0.25, -1e7, 1.5 * 2.0**-109, -(2.0**-108), 1e-36]
    for key, found in sample(runner, tmp_path, name, gradients).items():
        low, high, chances = ROUNDINGS[name](gradients[key].astype(float).ravel())
        is_low, is_high = (np.isclose(found, one, rtol=1e-5, atol=0) for one in (low, high))
        assert np.all(is_low | is_high)
        differ = low != high
        assert_frequencies(is_high[:, differ], chances[differ])

    # Two ranks with the same gradient round it independently, so their mean takes both outcomes.
    twins = {key: np.concatenate([rows, rows]) for key, rows in gradients.items()}
    found = sample(runner, tmp_path, name, twins, ranks=2, draws=10)["a"]
    low, high, chances = ROUNDINGS[name](gradients["a"].astype(float).ravel())
    is_mixed = np.isclose(found, (low + high) / 2, rtol=1e-5, atol=0)
    assert is_mixed.mean() == pytest.approx(np.mean(2 * chances * (1 - chances)), abs=0.04)


def test_randomk_sends_the_same_k_places_from_all_ranks(runner, tmp_path):
    gradients = draw_gradients(2)
    for key, found in sample(runner, tmp_path, "randomk", gradients, ranks=2).items():
        mean = means_of_ranks(gradients[key])[0].mean(0)
        is_sent, k = found != 0, grace.room(mean, RATIO)
        assert np.all(is_sent.sum(1) == k)
        np.testing.assert_allclose(found, is_sent * mean, atol=1e-8)
        assert_frequencies(is_sent, np.full(mean.size, k / mean.size))


def test_dgc_sends_as_many_as_its_definition_does(runner, tmp_path):
    gradients, random = draw_gradients(1), np.random.default_rng(0)
    for key, found in sample(runner, tmp_path, "dgc", gradients).items():
        x = gradients[key].ravel()
        counts = np.count_nonzero(found, axis=1)
        np.testing.assert_array_equal(found, [grace.keep_largest(x, count) for count in counts])
        expected = [np.count_nonzero(grace.dgc(x, RATIO, random)) for _ in range(2000)]
        assert set(counts) <= set(expected)
        assert abs(counts.mean() - np.mean(expected)) <= 5 * np.std(expected) / DRAWS**0.5
    sample(runner, tmp_path, "dgc", draw_gradients(2), ranks=2, draws=3)


@pytest.mark.parametrize("name", ["qsgd", "terngrad", "natural", "8bit", "onebit", "powersgd"])
def test_gradients_of_zeros_are_no_trouble(compile_model, tmp_path, name):
    gradients = draw_gradients(2)
    for samples in gradients.values():
        samples[0] = 0
    more = defines(compress_memory="none", updates=DRAWS) if name in ROUNDINGS else []
    artifact = compile_model(MODEL, "--target", "cpu", *options_of(name), *more)
    state = train(functools.partial(tbrun, artifact), tmp_path / "out", gradients, ranks=None)
    assert not traced(state, "a")[0].any()
    assert np.vdot(traced(state, "a")[1], gradients["a"][1]) > 0


# The loss stays finite, so only the gradient can stop the update. It is NaN where x is 7.
SPOILT = """
import optim, data
const batch = 1
train {
  input x = tensor_set([floats([40])])
  param w = zeros([40])
  let y = custom_gradient(w, [w], fn(g) { [where(x[0] == 7, inf - inf, g)] })
  minimize sum(x * y, 1) with sgd(rate: 1)
}
"""


@pytest.mark.parametrize("name", ["threshold", "signsgd"])
def test_an_update_with_a_nan_on_one_rank_leaves_all_memory_alone(runner, tmp_path, name):
    x = 0.01 * np.random.default_rng(0).standard_normal((6, 40), np.float32)
    x[3, 11] = 7
    run = runner(SPOILT, *options_of(name))
    spoilt = train(run, tmp_path / "spoilt", {"x": x})
    lines = read_metrics(tmp_path / "spoilt" / "run")
    assert [line.get("skipped", False) for line in lines] == [False, True, False]
    clean = train(run, tmp_path / "clean", {"x": x[[0, 1, 4, 5]]})
    np.testing.assert_array_equal(spoilt["w"], clean["w"])


@pytest.mark.parametrize("name", ["dgc", "powersgd"])
def test_a_run_resumes_exactly(build, data, tmp_path, name):
    artifact = build(tiny.CLASSIFIER, compress=name, ratio=RATIO)
    options = ["--data", data, "--check-replicas"]
    tbrun(artifact, *options, "--steps", 9, "--out", tmp_path / "whole", ranks=2)
    for steps in (4, 9):
        tbrun(artifact, *options, "--steps", steps, "--out", tmp_path / "parts", ranks=2)
    assert tiny.weight_bytes(tmp_path / "parts") == tiny.weight_bytes(tmp_path / "whole")
    assert not any("exchange" in key for key in load_file(tmp_path / "whole/weights.safetensors"))


def test_ranks_on_gpus_can_gather_through_the_host(compile_cuda, tmp_path):
    run = functools.partial(compile_cuda(MODEL, *options_of("threshold")).run, "--device", "cuda")
    gradients = draw_gradients(2 * UPDATES)
    state = train(run, tmp_path / "out", gradients, "--collectives", "mpi")
    assert_traces(state, gradients, EXACT["threshold"])


OWN = """
import compress
fn signs(x: [D]) {
  gathered({size: reduce_max(abs(x)), negative: pack(x < 0, 1)},
           fn(m) { m.size * (1 - 2 * unpack(m.negative, 1, D)) })
}
fn exchange_gradient(g) { with_residual(g, signs) }
"""


def test_sparse_takes_indices_in_any_order(build, tmp_path):
    (tmp_path / "own.tb").write_text(
        "import compress\n"
        "fn exchange_gradient(g) { without_memory(g, fn(x) { sparse(x, top_k(abs(x), 16)) }) }"
    )
    x = np.random.default_rng(0).standard_normal((1, 100_000), np.float32)
    artifact = build(SPOILT.replace("40", "100_000"), compress=tmp_path / "own.tb")
    state = train(functools.partial(tbrun, artifact), tmp_path / "out", {"x": x}, ranks=None)
    np.testing.assert_array_equal(state["w"], -grace.keep_largest(x[0], 16))


def test_a_rank_without_samples_does_not_vote(runner, tmp_path):
    gradients = draw_gradients(3)
    state = train(runner(MODEL, *options_of("signsgd")), tmp_path / "out", gradients)
    np.testing.assert_array_equal(traced(state, "b")[1], np.sign(gradients["b"][2]))


def test_a_compressor_of_one_s_own_needs_only_a_file(on_cpu, tmp_path):
    (tmp_path / "own.tb").write_text(OWN)
    gradients = draw_gradients(2 * UPDATES)
    state = train(on_cpu(compress=tmp_path / "own.tb"), tmp_path / "out", gradients)
    assert_traces(state, gradients, with_memory(lambda x: np.abs(x).max() * grace.sign(x)))
    # A bit for each element, and a few numbers.
    assert read_summary(tmp_path / "out" / "run")["bytes_sent_per_step"] < 337 / 8 + 200


# Each rank's loss depends on all ranks' samples, through messages.
GATHERS = """
import optim, data
const batch = 1
train {
  input x = tensor_set([floats()])
  param w = 1.0
  state digits = 0.0
  digits := all_gather(x[0], 0.0, fn(number, digit) { 10 * number + digit })
  minimize x * sum_decoded(w * x[0], fn(m) { m * m }) with sgd(rate: 1)
}
"""


def test_a_model_can_gather_in_rank_order_and_take_the_gradient(runner, tmp_path):
    state = train(runner(GATHERS), tmp_path / "out", {"x": np.float32([1, 2, 3])}, ranks=3)
    assert state["digits"] == 123
    assert state["w"] == pytest.approx(1 - (1 + 2 + 3) / 3 * 2 * (1 + 4 + 9))


def test_none_gives_the_plain_sum(tmp_path):
    def scheduled(model, *options):
        text = tbc("compile", model, "--target", "cpu", "--emit", "scheduled", *options).stdout
        return text[text.index("func.func") :]

    own = tmp_path / "own.tb"
    own.write_text("import compress\n" + MODEL.read_text() + OWN.replace("import compress", ""))
    assert scheduled(own) != scheduled(MODEL)
    for model in MODEL, own:
        assert scheduled(model, "-D", "compress=none") == scheduled(MODEL)


def test_messages_leave_while_the_backward_pass_goes_on():
    options = ["--target", "cpu", "--emit", "scheduled", *defines(compress="topk", ratio=0.01)]
    text = tbc("compile", tiny.WIDE, *options).stdout
    gradient = text[text.index("func.func @gradient") : text.index("func.func @accumulate")]
    last_product = max(gradient.rfind("tb.packed_conv"), gradient.rfind("tb.conv_filter_grad"))
    assert gradient.index("tb.all_gather_start") < last_product < gradient.index("all_gather_wait")


@pytest.mark.parametrize(
    ("constants", "message"),
    [
        ({"compress": "top-k"}, "-D compress takes a .tb file, none, fp16, topk,"),
        ({"compress": "topk", "ratio": 0}, "-D ratio must be above 0 and at most 1, not 0"),
        ({"compress": "topk", "compress_clip": "true"}, "needs the memory dgc, not residual"),
        ({"compress": "threshold", "compress_threshold": -1}, "-D compress_threshold cannot be"),
        ({"compress": "powersgd", "compress_rank": 0}, "-D compress_rank must be at least 1"),
        ({"compress": "topk", "compress_memory": "ef"}, "takes usual, none, residual, dgc"),
        ({"compress": "qsgd", "compress_levels": 0}, "-D compress_levels must be from 1 to 32767"),
        ({"compress": "absent.tb"}, "cannot read absent.tb"),
        ({"compress": MODEL}, "defines no `exchange_gradient`"),
    ],
)
def test_a_bad_choice_is_named(constants, message):
    assert_fails(tbc("check", MODEL, *defines(**constants), check=False), message)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("g", "differs from rank to rank"),
        ("sum_decoded(g, fn(m) { m + g })", "differs from rank to rank"),
        ("sum_over_ranks(g) * uniform(g.shape)", "differs from rank to rank"),
        (
            "state s = zeros_like(g); s := g; sum_over_ranks(g)",
            "depends on the batch or on the rank",
        ),
        ("sum_over_ranks(g)[0]", "the exchange's result for `a.w` must be f32[20, 5, 3]"),
        ("param p = 1.0; p * sum_over_ranks(g)", "not allowed in an exchange"),
    ],
)
def test_an_exchange_that_would_part_the_ranks_is_refused(tmp_path, body, message):
    (tmp_path / "own.tb").write_text(f"fn exchange_gradient(g) {{ {body} }}")
    result = tbc("check", MODEL, "-D", f"compress={tmp_path / 'own.tb'}", check=False)
    assert_fails(result, message, "own.tb:1")


@pytest.mark.slow
def test_resnet20_with_a_hundredth_of_its_gradients_ends_near_the_plain_run(build, tmp_path):
    summaries = {}
    for name in "none", "topk":
        artifact = build(MODELS / "resnet20_v2.tb", batch=64, compress=name, ratio=0.01)
        options = ["--data", shared_data("cifar10"), "--epochs", 10, "--bn-decay", 0.9]
        tbrun(artifact, *options, "--out", tmp_path / name, ranks=2, timeout=7200)
        summaries[name] = read_summary(tmp_path / name)
    plain, compressed = summaries.values()
    assert plain["eval"]["top1"] > 0.5
    assert compressed["eval"]["top1"] > plain["eval"]["top1"] - 0.03
    assert compressed["bytes_sent_per_step"] <= 0.021 * plain["bytes_sent_per_step"]
