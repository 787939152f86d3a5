"""What tbrun checks of an artifact before it runs any of it."""

import ctypes
import ctypes.util
import re
import shutil
import socket
import struct

import pytest

from e2e import tiny
from harness import BIN, MPIRUN, assert_fails, run, tbrun

HEADER_BYTES = 32


def flip(content, at):
    return content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :]


def with_new_checksum(content):
    checksum = ctypes.CDLL(ctypes.util.find_library("xxhash")).XXH3_64bits
    checksum.argtypes, checksum.restype = [ctypes.c_char_p, ctypes.c_size_t], ctypes.c_uint64
    program = content[HEADER_BYTES:]
    return content[:24] + struct.pack("<Q", checksum(program, len(program))) + program


DAMAGE = {
    "empty": (lambda _: b"", "is empty"),
    "cut in the header": (lambda content: content[:20], "is truncated"),
    "cut in the program": (lambda content: content[:-1], "is truncated"),
    "altered code": (lambda content: flip(content, content.index(b"\x7fELF") + 999), "checksum"),
    "longer": (lambda content: content + b"\n", "altered or damaged"),
    "newer": (lambda content: content[:8] + struct.pack("<Q", 99) + content[16:], "newer tbc"),
    "another format": (lambda _: b"PK\x03\x04" * 20, "is not an artifact"),
}


@pytest.mark.parametrize("kind", DAMAGE)
def test_a_damaged_artifact_is_refused(classifier, tmp_path, kind):
    damage, message = DAMAGE[kind]
    path = tmp_path / "damaged.bin"
    path.write_bytes(damage(classifier.read_bytes()))
    assert_fails(tbrun(path, "--out", tmp_path / "run", check=False), path, message)
    assert not (tmp_path / "run").exists()


def test_many_ranks_give_one_message(tmp_path):
    assert_fails(tbrun(tmp_path / "absent.bin", ranks=4, check=False), "absent.bin")


def test_source_code_is_not_taken_for_an_artifact():
    assert_fails(tbrun(tiny.CLASSIFIER, check=False), "compile it first")


def test_one_rank_with_a_bad_or_other_artifact_ends_the_job(classifier, convnet, tmp_path):
    (tmp_path / "cut.bin").write_bytes(classifier.read_bytes()[:-1])
    rank = ["-np", 1, BIN / "tbrun"]
    for other, message in [(tmp_path / "cut.bin", "is truncated"), (convnet, "checksum is")]:
        result = run(*MPIRUN, *rank, classifier, ":", *rank, other, check=False)
        assert_fails(result, "rank 1", message)


@pytest.mark.parametrize("ranks", [None, 2])
def test_a_missing_cpu_feature_is_named_with_the_host_and_cure(classifier, tmp_path, ranks):
    def string(text):
        return struct.pack("<I", len(text)) + text + b"\0"

    # No CPU has the feature "avx9".
    path = tmp_path / "future.bin"
    content = classifier.read_bytes().replace(string(b"avx2"), string(b"avx9"))
    path.write_bytes(with_new_checksum(content))
    assert_fails(
        tbrun(path, ranks=ranks, check=False),
        f"host {socket.gethostname()} lacks avx9",
        "tbc compile --target cpu:x86-64-v3",
    )


def test_an_absent_target_is_refused(classifier):
    assert_fails(tbrun(classifier, "--target", "cpu:z80", check=False), "compiled for cpu:x86-64-v")


@pytest.mark.parametrize(("target", "wide"), [("cpu:x86-64-v3", False), ("cpu:x86-64-v4", True)])
def test_only_the_avx512_level_holds_avx512(compile_model, tmp_path, target, wide):
    content = compile_model(tiny.CONVNET, f"--target={target}").read_bytes()
    (tmp_path / "code.so").write_bytes(content[content.index(b"\x7fELF") :])
    objdump = shutil.which("llvm-objdump-22") or "llvm-objdump"
    listing = run(objdump, "-d", tmp_path / "code.so").stdout
    assert "vfmadd" in listing
    # An AVX-512 instruction has the prefix 0x62, or works on a mask register.
    assert bool(re.search(r"^ *\w+: 62 |%k[0-7]", listing, re.MULTILINE)) == wide
