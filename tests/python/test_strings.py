"""Strings through Python and the JSON form, and the operators that ONNX's cases leave out."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx.parser
import pytest
import tenon
from tenon import lite


def load(body: str, x: str = "string[N]") -> tenon.Model:
    header = '<ir_version: 9, opset_import: ["": 20, "com.microsoft": 1]>'
    text = f"{header} text ({x} x) => (string[] y) {{ {body} }}"
    return tenon.load(onnx.parser.parse_model(text).SerializeToString())


def test_any_spelling_of_strings_goes_in() -> None:
    model = load("y = StringConcat(x, x)")
    for given in (
        ["é", "", "a\0"],
        np.array(["é", "", "a\0"], object),
        ["é".encode(), b"", b"a\0"],
    ):
        assert model(given).tolist() == ["éé", "", "a\0a\0"]
    assert model(np.array(["ab"])).dtype == model.outputs[0].dtype == object
    assert model(model([b"\xff"]))[0].encode(errors="surrogateescape") == b"\xff" * 4
    assert model([]).shape == (0,)
    with pytest.raises(tenon.ArgumentError, match="takes strings, not int"):
        model([1])


def test_text_made_in_a_loop_lasts() -> None:
    model = load("""
        n = Constant<value = int64 {300}>()
        y = Loop(n, , x) <body = b (int64 i, bool c, string[N] s) => (bool d, string[N] t) {
            d = Identity(c)
            digits = Cast<to = 8>(i)
            t = StringConcat(s, digits)
        }>""")
    for start in ("a", "bcd"):
        assert model([start]).tolist() == [start + "".join(map(str, range(300)))]


def test_the_json_form_keeps_strings(tmp_path: Path) -> None:
    words = ", ".join(f'"é{i}"' for i in range(40))
    load(f"w = Constant<value_strings = [{words}]>() y = Concat<axis = 0>(w, x)").save(
        tmp_path / "words.json"
    )
    result = tenon.load(tmp_path / "words.json")(["end"])
    assert result.tolist() == [*(f"é{i}" for i in range(40)), "end"]


def test_the_lite_interpreter_gives_bytes(tmp_path: Path) -> None:
    load("y = StringConcat(x, x)", "string[2]").save(tmp_path / "twice.json")
    interpreter = lite.Interpreter(tmp_path / "twice.json")
    interpreter.allocate_tensors()
    assert interpreter.get_input_details()[0]["dtype"] is np.bytes_
    interpreter.set_tensor(0, np.array(["a", "bc"]))
    interpreter.invoke()
    assert interpreter.get_tensor(1).tolist() == [b"aa", b"bcbc"]


TOKENIZER = 'y = com.microsoft.Tokenizer<pad_value = "#", '


@pytest.mark.parametrize(
    ("body", "x", "expected"),
    [
        (
            TOKENIZER + 'mark = 0, mincharnum = 2, tokenexp = "[a-z]|[a-zé]+">(x)',
            ["ab é éé", "c"],
            [["ab", "éé"], ["#", "#"]],
        ),
        (
            TOKENIZER + 'mark = 1, mincharnum = 1, separators = [" ", ";+"]>(x)',
            ["a  b;;c", ""],
            [["\2", "a", "b", "c", "\3"], ["\2", "\3", "#", "#", "#"]],
        ),
        (TOKENIZER + 'mark = 0, mincharnum = 1, separators = [""]>(x)', ["aé"], [["a", "é"]]),
        (
            'y = StringNormalizer<case_change_action = "UPPER", stopwords = ["É"]>(x)',
            ["é", "straße", "ɐ"],
            ["STRAßE", "Ɐ"],
        ),
        (
            "f = Cast<to = 1>(x) y = Cast<to = 8>(f)",
            ["1e3", "-0.5", "NaN", "-INF"],
            ["1000", "-0.5", "NaN", "-INF"],
        ),
        ("i = Cast<to = 7>(x) y = Cast<to = 8>(i)", ["9007199254740993"], ["9007199254740993"]),
        (
            'k = Constant<value_string = "a">() c = Equal(x, k) y = Where(c, x, k)',
            ["a", "ab"],
            ["a", "a"],
        ),
    ],
)
def test_operators(body: str, x: list[str], expected: Any) -> None:
    assert load(body)(x).tolist() == expected


def test_n_grams_are_counted() -> None:
    model = load("""y = TfIdfVectorizer<mode = "TF", min_gram_length = 1, max_gram_length = 2,
        max_skip_count = 1, pool_strings = ["b", "a", "a", "b", "b", "b"], ngram_counts = [0, 2],
        ngram_indexes = [3, 2, 1, 0]>(x)""")
    assert model(["a", "b", "c", "b"]).tolist() == [1, 1, 1, 2]
    assert model(["a"]).tolist() == [0, 0, 1, 0]


@pytest.mark.parametrize(
    ("body", "x", "message"),
    [
        ("y = Add(x, x)", "a", "does not work on strings"),
        ("y = Cast<to = 1>(x)", "1x", '"1x" is not a number'),
        ('y = RegexFullMatch<pattern = "(">(x)', "a", "missing closing parenthesis"),
        ('y = StringNormalizer<case_change_action = "LOWER">(x)', b"\xff", "not UTF-8"),
    ],
)
def test_mistakes_are_named(body: str, x: str | bytes, message: str) -> None:
    with pytest.raises(tenon.Error, match=message):
        load(body)([x])


def test_a_variable_keeps_its_own_text(tmp_path):
    builder = tenon.Builder()
    said = builder.variable("said", np.array(["", "oh"]))
    before = builder.node("ReadVariable", variable=said)
    joined = builder.node("StringConcat", before, builder.input("x", str, [2]))
    builder.node("WriteVariable", joined, variable=said, outputs=0)
    builder.output("before", builder.node("Concat", before, before))
    builder.finish().save(tmp_path / "model.json")
    model = tenon.load(tmp_path / "model.json")
    assert model(["a", "é"]).tolist() == ["", "oh"] * 2
    saved = model.save_state()
    assert model(["b", "c" * 999]).tolist() == ["a", "ohé"] * 2
    assert model(["", ""]).tolist() == ["ab", "ohé" + "c" * 999] * 2
    model.restore_state(saved)
    assert model(["", ""]).tolist() == ["a", "ohé"] * 2
    model.reset_state()
    assert model(["", ""]).tolist() == ["", "oh"] * 2
