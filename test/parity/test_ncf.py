"""NCF trains as its PyTorch version does, and scores as its metrics are defined."""

import dataclasses
import functools

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from e2e.tiny import read_predictions
from harness import MODELS, assert_fails, host_targets, inspect, read_summary, shared_data, tbrun
from parity.agreement import Start, assert_agrees, train_in_pytorch
from parity.loading import load_samples
from peers.ncf import NcfRecipe

NCF = MODELS / "ncf.tb"
BATCH = 50
SMALL = {"batch": BATCH, "users": 23, "items": 150, "eval_batch": 4}
# Every ReLU's input is at least this far from zero, which is far more than rounding moves it.
MARGIN = 1e-5


class SmallRecipe(NcfRecipe):
    users = SMALL["users"]
    items = SMALL["items"]


# With so large an epsilon, the place where it is added shows.
RECIPE = SmallRecipe(eps=1e-3)


class Pairs(Start):
    def tensors(self):
        user, item = self.images.int().T.contiguous()
        return {"user": user.clone(), "item": item.clone(), "label": self.labels}


def draw_network(seed):
    """Its tables and biases are large, so that every term matters."""
    torch.manual_seed(seed)
    network = RECIPE.network()
    for name, parameter in network.named_parameters():
        if "embedding" in name or "bias" in name:
            parameter.detach().normal_(0, 0.3)
    return network


@torch.no_grad()
def is_clear_of_ties(network, pairs):
    nearest = []
    hooks = [
        layer.register_forward_hook(lambda _, inputs, y: nearest.append(y.abs().amin(-1)))
        for layer in network.mlp
    ]
    network(pairs)
    for hook in hooks:
        hook.remove()
    return torch.stack(nearest).amin(0) > MARGIN


@functools.cache
def reference(seed):
    """A full batch and a short one."""
    network = draw_network(seed)
    pairs, labels = RECIPE.random_batch(BATCH + 20)
    clear = is_clear_of_ties(network, pairs)
    start = Pairs(network, pairs[clear], labels[clear], BATCH)
    dtypes = torch.float32, torch.float64
    return start, *(train_in_pytorch(RECIPE, start, dtype) for dtype in dtypes)


@pytest.fixture(scope="module")
def artifact(compile_model):
    return compile_model(NCF, "--target", ",".join(host_targets()), **SMALL)


def test_training_agrees_with_pytorch(artifact, cpu_target, tmp_path):
    assert_agrees(RECIPE, reference, artifact, cpu_target, tmp_path)


def test_the_defaults_are_the_reference_launch_s(compile_model):
    facts = inspect(compile_model(NCF, "--target", "cpu", batch=2_097_152))
    with torch.device("meta"):
        theirs = sum(weight.numel() for weight in NcfRecipe().network().parameters())
    assert facts["parameters"] == theirs == 31_832_577
    assert facts["memory_bytes"] < 12e9
    defaults = {name: entry["value"] for name, entry in facts["settings"].items()}
    expected = dataclasses.asdict(NcfRecipe())
    assert {name: defaults[name] for name in expected} == pytest.approx(expected)


@pytest.fixture(scope="module")
def ratings(tmp_path_factory):
    """21 users, which is fewer than the table has and no multiple of the batch."""
    random = np.random.default_rng(0)
    rows = [
        (100 + user, 1000 + item, 3, random.integers(10**9))
        for user in range(21)
        for item in random.choice(140, 25, replace=False)
    ]
    path = tmp_path_factory.mktemp("ml") / "ratings.dat"
    np.savetxt(path, rows, "%d", "::")
    return path


@pytest.fixture(scope="module")
def scored(ratings, tmp_path_factory):
    """A file of weights, the candidates that tb draws, and PyTorch's scores for them."""
    folder = tmp_path_factory.mktemp("scored")
    fields = {"user": "I32", "item": "I32", "label": "I32", "movie": "I64"}
    spec = {
        "purpose": "eval",
        "inputs": [{"name": name, "type": type, "shape": [101]} for name, type in fields.items()],
        "stages": [["ratings", {"min_ratings": 20}]],
    }
    samples = load_samples(ratings, spec, folder)
    network = draw_network(0)
    save_file(network.state_dict(), folder / "weights.safetensors")
    pairs = torch.from_numpy(np.stack([samples["user"], samples["item"]], -1))
    return folder / "weights.safetensors", samples, network.double()(pairs).detach().numpy()


def positions(samples, scores):
    """How many different other items score at least as high as the last."""
    rows = zip(samples["item"], scores, strict=True)
    return np.array([len(set(items[row >= row[-1]]) - {items[-1]}) for items, row in rows])


@pytest.mark.parametrize("ranks", [None, 2])
def test_the_metrics_count_each_user_once(artifact, ratings, scored, ranks, tmp_path):
    weights, samples, scores = scored
    options = ["--mode", "eval", "--data", ratings.parent, "--init", weights, "--out", tmp_path]
    tbrun(artifact, *options, ranks=ranks)
    ahead = positions(samples, scores)
    metrics = read_summary(tmp_path)["eval"]
    assert metrics["samples"] == 21
    assert 0 < metrics["hr10"] == pytest.approx(np.mean(ahead < 10))
    assert metrics["ndcg10"] == pytest.approx(np.mean((ahead < 10) / np.log2(ahead + 2)))


def test_predictions_use_the_file_s_ids(artifact, ratings, scored, tmp_path):
    weights, samples, scores = scored
    tbrun(artifact, "--mode", "predict", "--data", ratings, "--init", weights, "--out", tmp_path)
    lines = read_predictions(tmp_path)
    assert [line["sample"] for line in lines] == [f"user {100 + user}" for user in range(21)]
    assert [line["position"] for line in lines] == list(positions(samples, scores))
    for line, movies, row in zip(lines, samples["movie"], scores, strict=True):
        best = [movie for movie in movies[np.argsort(-row)] if movie >= 0]
        assert (line["recommended"], line["held_out"]) == (best[:10], movies[-1])


def test_ranking_all_items_leaves_out_only_the_rated(compile_model, ratings, scored, tmp_path):
    artifact = compile_model(NCF, "--target", "cpu", rank_all="true", dropout=0.5, **SMALL)
    tbrun(artifact, "--mode", "predict", "--data", ratings, "--init", scored[0], "--out", tmp_path)
    rows = np.loadtxt(ratings, int, delimiter=":", usecols=(0, 2, 6))
    movies = list(dict.fromkeys(rows[:, 1]))
    network = draw_network(0).double()
    for user, line in enumerate(read_predictions(tmp_path)):
        own = rows[rows[:, 0] == 100 + user]
        *rated, latest = own[own[:, 2].argsort(), 1]
        scores = network(torch.tensor([[user, item] for item in range(len(movies))]))
        order = [movies[item] for item in scores.argsort(descending=True)]
        order = [movie for movie in order if movie not in rated]
        assert (line["recommended"], line["position"]) == (order[:10], order.index(latest))


def test_an_epoch_has_each_rating_once_with_its_negatives(ratings, tmp_path):
    spec = {
        "purpose": "train",
        "inputs": [{"name": name, "type": "I32", "shape": []} for name in ("user", "item", "y")],
        "stages": [["ratings", {"min_ratings": 20, "negatives": 4}]],
    }
    samples = load_samples(ratings, spec, tmp_path)
    rows = np.loadtxt(ratings, int, delimiter=":", usecols=(0, 2, 6))
    movies = list(dict.fromkeys(rows[:, 1]))
    latest = {user: time for user, _, time in rows[rows[:, 2].argsort()]}
    expected = [(u - 100, movies.index(movie)) for u, movie, time in rows if time < latest[u]]
    rated = samples["y"] == 1
    pairs = zip(samples["user"][rated], samples["item"][rated], strict=True)
    assert sorted(pairs) == sorted(expected)
    assert list(np.bincount(samples["user"][~rated])) == [4 * 24] * 21


def test_more_users_than_rows_name_the_option(artifact, tmp_path):
    rows = [(user, item, 3, item) for user in range(24) for item in range(20)]
    np.savetxt(tmp_path / "ratings.csv", rows, "%d", ",", header="userId,movieId,rating,timestamp")
    assert_fails(tbrun(artifact, "--data", tmp_path, check=False), "compile it with `-D users=24`")


@pytest.mark.parametrize("precision", ["f32", "bf16"])
def test_a_gpu_agrees_with_the_cpu(compile_cuda, ratings, precision):
    sizes = {"factors": 8, "layers": "16,24,8", "eval_negatives": 12}
    model = compile_cuda(NCF, "--precision", precision, **SMALL, **sizes)
    assert "agree for 2 steps" in model.run("--verify", "--steps", 2, "--data", ratings).stdout


@pytest.mark.slow
def test_it_learns_movielens(compile_model, tmp_path):
    data = shared_data("movielens/ml-latest-small")
    artifact = compile_model(NCF, "--target", "cpu", batch=16_384, users=610, items=9724)
    tbrun(artifact, "--data", data, "--epochs", 10, "--out", tmp_path, timeout=3600)
    scores = read_summary(tmp_path)["eval"]
    assert scores["samples"] == 610
    assert scores["hr10"] >= 0.68
