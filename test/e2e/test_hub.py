"""--init hf://, against a Hub on loopback that sends large files on to another server."""

import hashlib

import pytest

from e2e import object_store as store
from e2e import tiny
from harness import assert_fails, tbrun

TOKEN = "hf_secret0123456789"


class Hub:
    def __init__(self, artifact, folder):
        self.artifact, self.folder = artifact, folder
        self.files = {}
        self.faults = []
        self.private = False
        self.runs = 0

    def publish(self, revision, file, body):
        commit = hashlib.sha1(body).hexdigest()
        for name in (revision, commit):
            self.files[f"/team/model/resolve/{name}/{file}"] = commit, body

    def serve_hub(self, exchange):
        path = exchange.path
        if self.private and exchange.headers["Authorization"] != f"Bearer {TOKEN}":
            exchange.answer(401)
        elif path.startswith("/team/renamed/"):
            exchange.answer(307, {"Location": path.replace("renamed", "model")})
        elif path not in self.files:
            known = path.startswith("/team/model/resolve/main/")
            exchange.answer(404, {"X-Error-Code": "EntryNotFound" if known else "RevisionNotFound"})
        else:
            commit, body = self.files[path]
            headers = {
                "Location": f"{self.store.url}{path}?Signature=signed",
                "X-Repo-Commit": commit,
                "X-Linked-Size": len(body),
                "X-Linked-Etag": f'"{hashlib.sha256(body).hexdigest()}"',
            }
            exchange.answer(302, headers)

    def serve_store(self, exchange):
        """It ignores ranges."""
        fault = self.faults.pop(0) if self.faults else store.sound
        fault(exchange, lambda: (200, {}, self.files[exchange.path.split("?")[0]][1]))

    def start_from(self, url, token="", check=True):
        """Gives the result, and the weights that the run started with."""
        self.runs += 1
        out = self.folder / f"run{self.runs}"
        env = store.without_servers() | {"HF_ENDPOINT": f"{self.hub.url}/", "HF_TOKEN": token}
        options = ["--init", url, "--steps", 0, "--out", out, "--cache", self.folder / "cache"]
        result = tbrun(self.artifact, *options, env=env, check=check)
        shown = result.output + ((out / "log.txt").read_text() if check else "")
        assert TOKEN not in shown
        assert "Signature" not in shown
        return tiny.weight_bytes(out) if check else result


@pytest.fixture
def hub(classifier, trained, tmp_path):
    hub = Hub(classifier, tmp_path)
    hub.publish("main", "model.safetensors", tiny.weight_bytes(trained))
    with store.Server(hub.serve_hub) as hub.hub, store.Server(hub.serve_store) as hub.store:
        yield hub


@pytest.fixture
def untrained(classifier, tmp_path):
    tbrun(classifier, "--steps", 0, "--seed", 5, "--out", tmp_path / "untrained")
    return tiny.weight_bytes(tmp_path / "untrained")


def test_weights_are_fetched_once_for_each_version(hub, trained, untrained):
    for _ in range(2):
        assert hub.start_from("hf://team/model") == tiny.weight_bytes(trained)
    assert len(hub.store.exchanges) == 1
    hub.publish("main", "model.safetensors", untrained)
    assert hub.start_from("hf://team/model") == untrained


@pytest.mark.parametrize(
    ("url", "revision", "file"),
    [
        ("hf://team/model@v2", "v2", "model.safetensors"),
        ("hf://team/model/ema/best one?.safetensors", "main", "ema/best%20one%3F.safetensors"),
        ("hf://team/model@refs%2Fpr%2F1/a.safetensors", "refs%2Fpr%2F1", "a.safetensors"),
    ],
)
def test_a_revision_and_a_file_can_be_named(hub, untrained, url, revision, file):
    hub.publish(revision, file, untrained)
    assert hub.start_from(url) == untrained


def test_the_token_goes_to_the_hub_alone(hub, trained):
    hub.private = True
    assert_fails(hub.start_from("hf://team/renamed", check=False), "401", "set HF_TOKEN")
    assert hub.start_from("hf://team/renamed", token=TOKEN) == tiny.weight_bytes(trained)
    assert [exchange.headers["Authorization"] for exchange in hub.store.exchanges] == [None]


def test_a_download_is_retried_and_verified(hub, trained):
    hub.faults = [store.busy, store.cut_answer, store.damage_answer, store.shorten_answer]
    assert hub.start_from("hf://team/model") == tiny.weight_bytes(trained)
    assert len(hub.store.exchanges) == 5


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("hf://team/model@absent", "team/model has no revision `absent`"),
        ("hf://team/model/absent.bin", "team/model has no file absent.bin"),
        ("hf://model", "hf://OWNER/NAME"),
        ("hf://team/model/../../other", "hf://OWNER/NAME"),
        (f"hf://{TOKEN}@team/model", "hf://OWNER/NAME"),
    ],
)
def test_mistakes_are_named(hub, url, message):
    assert_fails(hub.start_from(url, check=False), message)
