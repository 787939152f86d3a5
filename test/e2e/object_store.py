"""A real S3 server on loopback, and a proxy before it that can be told to misbehave."""

import contextlib
import http.client
import json
import os
import re
import shutil
import socket
import struct
import subprocess
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import boto3
import pytest
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from e2e.jobs import wait_until

LOOPBACK = "127.0.0.1"
WRITER = ("WRITERKEYID0123", "writer/secret+0123456789")
READER = ("READERKEYID0123", "reader/secret+0123456789")


def without_servers():
    """Variables that keep a run from the machine's own keys, servers and proxies."""
    inherited = {name: "" for name in os.environ if name.startswith(("AWS_", "HF_"))}
    return inherited | {"no_proxy": "*", "NO_PROXY": "*"}


def _find_weed():
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    folders = [cache / "tb" / "seaweedfs" / "bin", os.environ["PATH"]]
    return shutil.which("weed", path=os.pathsep.join(map(str, folders)))


def _free_ports(count):
    with contextlib.ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server((LOOPBACK, 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in sockets]


@contextlib.contextmanager
def seaweedfs(folder):
    """Runs the server, and gives its port and a client that may do anything."""
    weed = _find_weed()
    if not weed:
        pytest.skip("needs SeaweedFS, which tools/dev installs if it finds micromamba or conda")
    rights = {WRITER: ["Admin", "Read", "List", "Write"], READER: ["Read", "List"]}
    identities = [
        {"name": key, "credentials": [{"accessKey": key, "secretKey": secret}], "actions": actions}
        for (key, secret), actions in rights.items()
    ]
    (folder / "s3.json").write_text(json.dumps({"identities": identities}))
    names = [
        f"{part}.port{kind}"
        for part in ("s3", "master", "volume", "filer")
        for kind in ("", ".grpc")
    ]
    ports = dict(zip(names, _free_ports(len(names)), strict=True))
    options = ports | {
        "dir": folder,
        "ip": LOOPBACK,
        "ip.bind": LOOPBACK,
        "master.telemetry": "false",
        "master.peers": "none",
        "master.volumeSizeLimitMB": 256,
        "volume.max": 100,
        "volume.minFreeSpace": 0,
        "filer.localSocket": "filer.sock",
        "s3": "true",
        "s3.config": "s3.json",
        "s3.ip.bind": LOOPBACK,
        "s3.localSocket": "s3.sock",
        "s3.port.iceberg": 0,
    }
    client = boto3.client(
        "s3",
        endpoint_url=f"http://{LOOPBACK}:{ports['s3.port']}",
        aws_access_key_id=WRITER[0],
        aws_secret_access_key=WRITER[1],
        region_name="us-east-1",
        config=Config(proxies={}, retries={"max_attempts": 0}, defaults_mode="legacy"),
    )
    command = [weed, "server", *(f"-{name}={value}" for name, value in options.items())]
    env = os.environ | without_servers() | {"TMPDIR": str(folder)}
    with (
        (folder / "log").open("w") as log,
        subprocess.Popen(command, cwd=folder, env=env, stdout=log, stderr=log) as server,
    ):

        def is_ready():
            assert server.poll() is None, (folder / "log").read_text()
            with contextlib.suppress(BotoCoreError, ClientError):
                if not client.list_buckets()["Buckets"]:
                    client.create_bucket(Bucket="tests")
                return client.put_object(Bucket="tests", Key="ready", Body=b"yes")
            time.sleep(0.2)
            return False

        try:
            wait_until(is_ready)
            yield ports["s3.port"], client
        finally:
            server.kill()
            # It has no option for where these go.
            for port in ports.values():
                for path in Path("/tmp").glob(f"seaweedfs-*-{port}.sock"):
                    path.unlink()


@dataclass
class Exchange:
    """A request to a `Server`, and the means to answer it."""

    handler: BaseHTTPRequestHandler
    method: str
    path: str
    headers: Message
    body: bytes

    @property
    def line(self):
        return f"{self.method} {self.path}"

    def answer(self, status, headers=None, body=b"", *, cut=False):
        """With `cut`, the connection ends half way through the body."""
        self.handler.send_response_only(status)
        for name, value in ({"Content-Length": len(body)} | (headers or {})).items():
            self.handler.send_header(name, value)
        self.handler.end_headers()
        if self.method != "HEAD":
            self.handler.wfile.write(body[: len(body) // 2] if cut else body)
        self.handler.close_connection = cut

    def reset(self):
        connection = self.handler.connection
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        connection.close()
        self.handler.close_connection = True


class Server(contextlib.AbstractContextManager):
    """Serves HTTP on loopback by calling `serve` with each Exchange, and keeps them all."""

    def __init__(self, serve):
        self.exchanges = exchanges = []

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def handle(self):
                with contextlib.suppress(ConnectionError):
                    super().handle()

            def do_GET(self):
                length = int(self.headers.get("Content-Length", 0))
                if len(body := self.rfile.read(length)) < length:
                    raise ConnectionError
                exchange = Exchange(self, self.command, self.path, self.headers, body)
                exchanges.append(exchange)
                serve(exchange)

            do_HEAD = do_PUT = do_POST = do_DELETE = do_GET

        class Listener(ThreadingHTTPServer):
            request_queue_size = 64

        self._server = Listener((LOOPBACK, 0), Handler)
        self.url = f"http://{LOOPBACK}:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def seen(self, pattern):
        return [exchange for exchange in self.exchanges if re.search(pattern, exchange.line)]


@dataclass
class Rule:
    pattern: str
    faults: list[Callable]
    repeats: bool


class Proxy(Server):
    """Passes requests on to the server at `port`, but for those that a rule takes.

    A fault is called with the Exchange, and with a function that passes it on and returns the
    server's status, headers and body.
    """

    def __init__(self, port):
        self.port, self.rules, self._lock = port, [], threading.Lock()
        self._busy = set()
        super().__init__(self._serve)

    def once(self, pattern, *faults):
        """The next requests that match get these faults, one each."""
        self.rules.append(Rule(pattern, list(faults), repeats=False))

    def always(self, pattern, fault):
        self.rules.append(Rule(pattern, [fault], repeats=True))

    def is_spent(self):
        return not any(rule.faults for rule in self.rules)

    def wait_until_idle(self):
        wait_until(lambda: not self._busy)

    def _serve(self, exchange):
        fault = sound
        with self._lock:
            for rule in self.rules:
                if rule.faults and re.search(rule.pattern, exchange.line):
                    fault = rule.faults[0] if rule.repeats else rule.faults.pop(0)
                    break
        self._busy.add(id(exchange))
        try:
            fault(exchange, lambda: self._forward(exchange))
        finally:
            self._busy.remove(id(exchange))

    def _forward(self, exchange):
        with contextlib.closing(http.client.HTTPConnection(LOOPBACK, self.port)) as connection:
            connection.request(
                exchange.method, exchange.path, exchange.body, dict(exchange.headers)
            )
            response = connection.getresponse()
            headers = {k: v for k, v in response.getheaders() if k != "Transfer-Encoding"}
            return response.status, headers, response.read()


def _flip(body):
    return body[:-1] + bytes([body[-1] ^ 1])


def sound(exchange, forward):
    exchange.answer(*forward())


def error(status, code, headers=None):
    """Like AWS, the answer quotes the request's credentials."""

    def fault(exchange, _):
        quoted = f"{exchange.headers['Authorization']} {exchange.headers['x-amz-security-token']}"
        body = f"<Error><Code>{code}</Code><Message>{quoted}</Message></Error>"
        exchange.answer(status, headers, body.encode())

    return fault


busy = error(503, "SlowDown")


def reset(exchange, _):
    exchange.reset()


def lose_answer(exchange, forward):
    forward()
    exchange.reset()


def cut_answer(exchange, forward):
    exchange.answer(*forward(), cut=True)


def shorten_answer(exchange, forward):
    """Half the body, with a length to match."""
    status, headers, body = forward()
    headers.pop("Content-Length", None)
    exchange.answer(status, headers, body[: len(body) // 2])


def damage_answer(exchange, forward):
    status, headers, body = forward()
    exchange.answer(status, headers, _flip(body))


def damage_request(exchange, forward):
    exchange.body = _flip(exchange.body)
    exchange.answer(*forward())


def delay(seconds):
    def fault(exchange, forward):
        time.sleep(seconds)
        exchange.answer(*forward())

    return fault
