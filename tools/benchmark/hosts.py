"""Two hosts on one machine, for the benchmark and the tests.

Each is a network namespace with a name and a disk of its own. A virtual cable joins the two and
nothing else, so their ranks talk over TCP, and the machine's own network is left alone.
"""

import contextlib
import os
import shlex
import shutil
import signal
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from benchmark import Error
from benchmark.process import MPIRUN, execute

# From the range that is kept for examples.
ADDRESSES = "192.0.2.1", "192.0.2.2"
INTERFACE = "cable"


@dataclass(frozen=True)
class Host:
    name: str
    """Also that of its namespace."""
    address: str
    disk: Path
    """What it sees at `Hosts.local`."""


@dataclass(frozen=True)
class Hosts:
    first: Host
    second: Host
    local: Path
    """A folder whose contents differ between the hosts. They share all others."""
    shell: Path
    """Stands in for ssh: `shell ADDRESS COMMAND`."""

    def on(self, host: Host) -> list[object]:
        """The words that run a command there. Its mounts and its host name are seen by it alone."""
        namespaces = _tool("ip"), "netns", "exec", host.name, "unshare", "--uts", "--mount"
        script = 'hostname "$1" && mount --bind "$2" "$3" && shift 3 && exec "$@"'
        return [*namespaces, "sh", "-c", script, "sh", host.name, host.disk, self.local]

    def mpirun(self, ranks: int = 2) -> list[object]:
        """Runs mpirun on the first host, with half of the ranks on each."""
        slots = f"{self.first.address}:{(ranks + 1) // 2},{self.second.address}:{ranks // 2}"
        options = ["-np", ranks, "-H", slots, "--mca", "plm_rsh_agent", self.shell]
        return [*self.on(self.first), *MPIRUN, *options]

    def limit(self, rate: str) -> None:
        """Slows each direction to a rate as tc spells it, such as 100mbit."""
        shaper = "tbf", "rate", rate, "burst", "64kb", "latency", "50ms"
        for host in self.first, self.second:
            execute(
                _tool("tc"), "-n", host.name, "qdisc", "replace", "dev", INTERFACE, "root", *shaper
            )

    def unplug(self) -> None:
        _ip("-n", self.second.name, "link", "set", INTERFACE, "down")

    def bytes_sent(self, host: Host) -> int:
        counter = f"/sys/class/net/{INTERFACE}/statistics/tx_bytes"
        return int(_ip("netns", "exec", host.name, "cat", counter))

    def processes(self, host: Host) -> list[int]:
        return _processes(host.name)


@contextlib.contextmanager
def two_hosts() -> Iterator[Hosts]:
    """Makes them, which takes root, and afterwards removes them with all that runs on them."""
    with contextlib.ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="tb-")))
        first, second = (
            Host(f"{folder.name}-{number}".replace("_", "0"), address, folder / f"disk{number}")
            for number, address in enumerate(ADDRESSES, 1)
        )
        hosts = Hosts(first, second, folder / "local", folder / "shell")
        try:
            for host in first, second:
                _ip("netns", "add", host.name)
                cleanup.callback(_remove, host.name)
            _connect(first, second)
            _install_shell(hosts)
        except Error as error:
            raise Error(f"cannot make two network namespaces: {error}") from None
        yield hosts


@contextlib.contextmanager
def mpi_launcher(ranks: int, link: str | None) -> Iterator[list[object]]:
    """The words that start so many ranks: here, or on two hosts with a link of that rate."""
    if link is None:
        yield [*MPIRUN, "-np", ranks] if ranks > 1 else []
        return
    with two_hosts() as hosts:
        hosts.limit(link)
        yield hosts.mpirun(ranks)


def _connect(first: Host, second: Host) -> None:
    other_end = "peer", "name", INTERFACE, "netns", second.name
    _ip("-n", first.name, "link", "add", INTERFACE, "type", "veth", *other_end)
    for host in first, second:
        _ip("-n", host.name, "address", "add", f"{host.address}/24", "dev", INTERFACE)
        for interface in "lo", INTERFACE:
            _ip("-n", host.name, "link", "set", interface, "up")


def _install_shell(hosts: Hosts) -> None:
    hosts.local.mkdir()
    cases = ""
    for host in hosts.first, hosts.second:
        host.disk.mkdir()
        enter = shlex.join(map(str, hosts.on(host)))
        cases += f'  {host.address}) shift; exec {enter} sh -c "$*" ;;\n'
    hosts.shell.write_text(f"#!/bin/sh\ncase $1 in\n{cases}esac\nexit 255\n")
    hosts.shell.chmod(0o755)
    execute(hosts.shell, hosts.second.address, "true")


def _remove(namespace: str) -> None:
    for process in _processes(namespace):
        with contextlib.suppress(ProcessLookupError):
            os.kill(process, signal.SIGKILL)
    _ip("netns", "delete", namespace)


def _processes(namespace: str) -> list[int]:
    return [int(word) for word in _ip("netns", "pids", namespace).split()]


def _ip(*arguments: object) -> str:
    return execute(_tool("ip"), *arguments).output


def _tool(name: str) -> str:
    found = shutil.which(name) or shutil.which(name, path="/usr/sbin:/sbin")
    if not found:
        raise Error(f"there is no `{name}`; install iproute2")
    return found
