import json

import language
import pytest
import tenon
from language import byte_level, sentencepiece, with_added_tokens
from tenon.text import Generator, Tokenizer
from tokenizers import Regex
from tokenizers import normalizers as norm
from tokenizers import pre_tokenizers as pre


def split_by(behavior, invert=False):
    split = pre.Split(Regex(r"[\se]"), behavior, invert)
    return lambda: byte_level(split, pre.ByteLevel(False, use_regex=False))


KINDS = {
    "gpt2": lambda: with_added_tokens(byte_level(pre.ByteLevel(False))),
    "prefix_space": lambda: byte_level(pre.ByteLevel(True)),
    "smollm": lambda: byte_level(pre.Digits(True), pre.ByteLevel(False)),
    "punctuation": lambda: byte_level(pre.Punctuation(), pre.Digits(), pre.ByteLevel(False)),
    "llama3": language.like_llama3,
    "nfc": lambda: byte_level(pre.ByteLevel(False), normalizer=norm.NFC()),
    "nfkd": lambda: byte_level(pre.ByteLevel(False), normalizer=norm.NFKD()),
    "llama2": lambda: with_added_tokens(sentencepiece()),
    "mistral": lambda: sentencepiece(pre.Metaspace(prepend_scheme="first", split=False)),
    "unknown_token": lambda: sentencepiece(pre.Metaspace(), byte_fallback=False),
    "removed": split_by("removed"),
    "inverted": split_by("removed", invert=True),
    "previous": split_by("merged_with_previous"),
    "next": split_by("merged_with_next"),
    "contiguous": split_by("contiguous"),
}


def assert_agree(ours, theirs):
    for text in language.texts(400):
        assert ours.encode(text) == theirs.encode(text).ids, repr(text)


@pytest.mark.parametrize("kind", KINDS)
def test_ids_are_those_of_tokenizers(kind, tmp_path):
    theirs = KINDS[kind]()
    theirs.save(str(tmp_path / "tokenizer.json"))
    assert_agree(Tokenizer(tmp_path / "tokenizer.json"), theirs)


@pytest.mark.parametrize(
    ("kind", "splitter"),
    [(KINDS["smollm"], "smollm"), (language.like_llama3, "llama-bpe"), (sentencepiece, None)],
)
def test_a_gguf_gives_the_same_ids(kind, splitter, tmp_path):
    theirs = kind()
    path = language.write_gguf(tmp_path / "m.gguf", language.random_weights(), theirs, splitter)
    assert_agree(Generator(path), theirs)


def test_an_unknown_tokenizer_is_named_and_leaves_ids_usable(tmp_path):
    weights = language.random_weights()
    model = Generator(language.write_gguf(tmp_path / "m.gguf", weights, KINDS["smollm"](), "odd"))
    with pytest.raises(tenon.UnsupportedError, match='"odd"'):
        model.generate("text")
    assert model.logits([1, 2]).shape == (2, 64)


SLOW = {"type": "Split", "pattern": {"Regex": "(a|aa)+(b|c)"}, "behavior": "Isolated"}
GROWS = {"type": "Replace", "pattern": {"String": "a"}, "content": "a" * 30}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"pre_tokenizer": SLOW}, "match limit"),
        ({"normalizer": {"type": "Sequence", "normalizers": [GROWS] * 20}}, "times as long"),
        ({"normalizer": {"type": "Precompiled"}}, '"Precompiled" is not supported'),
        ({"model": {"type": "Unigram"}}, '"Unigram" is not supported'),
        ({"model": {"vocab": {"a": 2**30}, "merges": []}}, "at most"),
        ({"model": {"vocab": {"a": 0}, "merges": ["a b"]}}, "merge 1"),
    ],
)
def test_a_bad_tokenizer_ends_in_a_message(change, message, tmp_path):
    path = tmp_path / "tokenizer.json"
    path.write_text(json.dumps({"model": {"vocab": {"a": 0}, "merges": []}} | change))
    with pytest.raises(tenon.Error, match=message):
        Tokenizer(path).encode("a" * 200)
