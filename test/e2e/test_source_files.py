"""A source file works however an editor saved it, and a file that is no program fails cleanly."""

import pytest

from harness import MODELS, assert_fails, tbc

PROGRAM = """\
import nn, optim, data

const batch = 2  ## Größe des Stapels.

train {
  input x, y = tensor_set([floats([3]), floats([1])])
  minimize squared_error(dense(x, 1), y)
    with sgd(rate: 0.1)
}
"""

SAVED = {
    "bom": PROGRAM.encode("utf-8-sig"),
    "crlf": PROGRAM.replace("\n", "\r\n").encode(),
    "cr": PROGRAM.replace("\n", "\r").encode(),
    "utf-16": PROGRAM.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be": ("\ufeff" + PROGRAM).encode("utf-16-be"),
    "latin-1": PROGRAM.encode("latin-1"),
    "tabs": PROGRAM.replace("  ", "\t").encode(),
    "no-break-spaces": PROGRAM.replace("  ", "\u00a0\u00a0").encode(),
    "trailing-spaces": PROGRAM.replace("\n", " \t\n").encode(),
    "no-last-newline": PROGRAM.rstrip().encode(),
}


def save(folder, contents):
    path = folder / "model.tb"
    path.write_bytes(contents)
    return path


@pytest.mark.parametrize("form", SAVED)
def test_saved_forms_give_one_program(form, tmp_path):
    def program(contents):
        return tbc("compile", save(tmp_path, contents), "--emit", "source").stdout

    clean = program(PROGRAM.encode())
    assert "des Stapels." in clean
    assert program(SAVED[form]) == clean


def test_positions_ignore_the_mark_and_the_line_ends(tmp_path):
    for text, place in ("const a = $", ":1:11:"), ("\r\n\r\nconst a = $\r\n", ":3:11:"):
        result = tbc("check", save(tmp_path, text.encode("utf-8-sig")), check=False)
        assert_fails(result, place, "| const a = $\n")


EXTREMES = {
    "parentheses": ("const c = " + "(" * 100_000, "levels deep"),
    "lists": ("const c = " + "[" * 100_000, "levels deep"),
    "signs": ("const c = " + "-" * 100_000 + "1", "levels deep"),
    "sum": ("const c = 1" + " + 1" * 100_000, "levels deep"),
    "pipeline": ("const c = 1" + " |> abs()" * 100_000, "levels deep"),
    "calls": ("const c = abs" + "()" * 100_000, "levels deep"),
    "blocks": ("const c = " + "fn() { " * 100_000, "levels deep"),
    "else-if": ("const c = " + "if false { 1 } else " * 100_000, "levels deep"),
    # No chain is long, but each is the first operand of the next.
    "chains of chains": (
        "const c = " + "(" * 150 + "1" + (" + 1" * 200 + ")") * 150,
        "levels deep",
    ),
    "fields of fields": ("const c = " + "[" * 150 + "1" + ("]" + ".a" * 200) * 150, "levels deep"),
    "imports": ("import nn\n" * 257, "at most 256 imports"),
    # Searching the locals one by one would outlast the time limit.
    "locals": ("fn f() {\n" + "let a = f\n" * 300_000 + "b }", "unknown name `b`"),
    "definitions": (
        "".join(f"const c{i} = c{i + 1}\n" for i in range(5000)) + "const c5000 = 1",
        "more than 1000 deep",
    ),
    "size": ("#" * (5 << 20), "at most 4 MiB"),
    "binary": ("TBPROG\r\n\0\0\0\0", "not a text file"),
}


@pytest.mark.parametrize("case", EXTREMES)
def test_extremes_fail_briefly(case, tmp_path):
    text, message = EXTREMES[case]
    result = tbc("check", save(tmp_path, text.encode()), check=False)
    assert_fails(result, message)
    assert len(result.stderr) < 4000


def test_long_chain_of_imports_fails(tmp_path):
    for i in range(200):
        (tmp_path / f"{i}.tb").write_text(f'import "{i + 1}.tb"')
    assert_fails(tbc("check", tmp_path / "0.tb", check=False), "imports are more than 100 deep")


def test_too_many_files_fail(tmp_path):
    for i in range(1000):
        children = (f'import "{child}.tb"\n' for child in range(10 * i + 1, min(10 * i + 11, 1000)))
        (tmp_path / f"{i}.tb").write_text("".join(children))
    assert_fails(tbc("check", tmp_path / "0.tb", check=False), "at most 1000 files")


def test_a_mistake_leaves_no_artifact(tmp_path):
    source = save(tmp_path, PROGRAM.replace("floats([1])", "floats()").encode())
    result = tbc("compile", source, "-o", tmp_path / "model.bin", check=False)
    assert_fails(result, "model.tb:7:12:", "f32[2, 1]", "f32[2]")
    assert list(tmp_path.iterdir()) == [source]


@pytest.mark.parametrize("model", sorted(MODELS.glob("*.tb")), ids=lambda path: path.stem)
def test_shipped_models_check(model):
    assert tbc("check", model).stderr == ""
