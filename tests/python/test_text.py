import json
import os
import subprocess
import sys

import gguf
import language
import numpy as np
import pytest
import tenon
from language import random_weights, reference_logits, write_folder, write_gguf
from tenon.text import Generator

TOKENS = [(7 * i + 3) % 64 for i in range(20)]
WEIGHTS = random_weights()
TEMPLATE = "{{ bos_token }}{% for m in messages %}{{ m.role }}: {{ m.content }}\n{% endfor %}"


@pytest.fixture(scope="module")
def tokenizer():
    return language.like_llama3()


@pytest.fixture
def folder(tmp_path, tokenizer):
    write_folder(tmp_path, random_weights(tokenizer.get_vocab_size()), tokenizer)
    settings = {"bos_token": {"content": "<s>"}, "chat_template": TEMPLATE}
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(settings))
    return tmp_path


def assert_computes(model, atol=0.01, **settings):
    expected = reference_logits(WEIGHTS, TOKENS, **settings)
    np.testing.assert_allclose(model.logits(TOKENS), expected, atol=atol)


def generated(model, prompt, **options):
    generation = model.generate(prompt, **options)
    generation.read()
    return generation


@pytest.mark.parametrize("backend", ["cpu", "interpreter"])
def test_whole_and_split_files_compute_the_same(tmp_path, backend):
    write_gguf(tmp_path / "split.gguf", WEIGHTS, split_max_tensors=8)
    for path in (
        write_gguf(tmp_path / "whole.gguf", WEIGHTS),
        tmp_path / "split-00001-of-00003.gguf",
        write_folder(tmp_path / "whole", WEIGHTS),
        write_folder(tmp_path / "sharded", WEIGHTS, shards=3),
    ):
        assert_computes(Generator(path, backend=backend, cache="f32"), atol=1e-4)
    with pytest.raises(tenon.Error, match="name the first"):
        Generator(tmp_path / "split-00002-of-00003.gguf")
    (tmp_path / "split-00003-of-00003.gguf").unlink()
    with pytest.raises(tenon.FileError, match="00003-of"):
        Generator(tmp_path / "split-00001-of-00003.gguf")


@pytest.mark.parametrize("backend", ["cpu", "interpreter"])
@pytest.mark.parametrize("kind", [None, gguf.GGMLQuantizationType.Q8_0])
@pytest.mark.parametrize("is_tied", [False, True])
def test_an_open_model_does_not_depend_on_its_file(tmp_path, backend, kind, is_tied):
    weights, tokens = random_weights(vocabulary=40000), [0, 20000, 39999]
    if not is_tied:
        weights["lm_head.weight"] = weights["model.embed_tokens.weight"][::-1].copy()
    path = write_gguf(tmp_path / "m.gguf", weights, kind=kind)
    expected = Generator(path, backend=backend, mmap=True).logits(tokens)
    model = Generator(path, backend=backend)
    os.close(os.open(path, os.O_WRONLY | os.O_TRUNC | getattr(os, "O_NONBLOCK", 0)))
    np.testing.assert_array_equal(model.logits(tokens), expected)


@pytest.mark.parametrize("sign", [1, -1])
def test_an_output_that_the_file_spells_out_is_used(tmp_path, sign):
    weights = WEIGHTS | {"lm_head.weight": sign * WEIGHTS["model.embed_tokens.weight"]}
    logits = Generator(write_folder(tmp_path, weights, tie_word_embeddings=True)).logits(TOKENS)
    np.testing.assert_allclose(logits, sign * reference_logits(WEIGHTS, TOKENS), atol=0.01)


def test_a_window_and_rope_scaling_count(tmp_path):
    scaling = {"rope_type": "linear", "factor": 4}
    write_folder(tmp_path, WEIGHTS, model_type="mistral", sliding_window=5, rope_scaling=scaling)
    assert_computes(Generator(tmp_path), window=5, slowed=4)


def test_dynamic_scaling_is_plain_within_the_context(tmp_path):
    write_folder(tmp_path, WEIGHTS, rope_scaling={"rope_type": "dynamic", "factor": 4})
    assert_computes(Generator(tmp_path))
    with pytest.raises(tenon.UnsupportedError, match="96 tokens"):
        Generator(tmp_path, context=97)


@pytest.mark.parametrize("kind", ["Q8_0", "Q4_0"])
def test_quantizing_on_load_is_no_worse_than_the_gguf_package(tmp_path, kind):
    path = write_gguf(tmp_path / "m.gguf", WEIGHTS, kind=gguf.GGMLQuantizationType[kind])
    ours = Generator(write_folder(tmp_path, WEIGHTS), quantize=kind.lower(), backend="interpreter")
    exact = reference_logits(WEIGHTS, TOKENS)
    theirs = abs(Generator(path, backend="interpreter").logits(TOKENS) - exact).mean()
    assert theirs / 4 < abs(ours.logits(TOKENS) - exact).mean() < theirs * 1.2


@pytest.mark.parametrize("name", ["longrope", "yarn"])
def test_longrope_changes_its_factors_with_the_length_of_the_text(tmp_path, name):
    scaling = {"type": name, "short_factor": [1] * 4, "long_factor": [4] * 4, "factor": 1}
    write_folder(tmp_path, WEIGHTS, rope_scaling=scaling, original_max_position_embeddings=16)
    model, text = Generator(tmp_path, cache="f32"), TOKENS[:12]
    assert_computes(model, atol=1e-4, slowed=4)
    for token in generated(model, text, temperature=0, max_tokens=12).tokens:
        assert token == reference_logits(WEIGHTS, text, slowed=4 if text[16:] else 1)[-1].argmax()
        text.append(token)


def test_a_gguf_file_keeps_the_attention_factor_of_its_folder(tmp_path):
    yarn = {"type": "yarn", "factor": 4, "attention_factor": 1.6}
    folder = Generator(write_folder(tmp_path, WEIGHTS, rope_scaling=yarn), cache="f32")
    file = Generator(write_gguf(tmp_path / "m.gguf", WEIGHTS, yarn=yarn), cache="f32")
    np.testing.assert_allclose(file.logits(TOKENS), folder.logits(TOKENS), atol=1e-4)


def test_what_is_not_supported_is_named(tmp_path):
    extra = WEIGHTS | {"model.layers.0.mlp.router.weight": WEIGHTS["model.norm.weight"]}
    for path, name in (
        (write_gguf(tmp_path / "m.gguf", WEIGHTS, family="mamba"), "mamba"),
        (write_folder(tmp_path / "a", WEIGHTS, model_type="gpt2"), "gpt2"),
        (write_folder(tmp_path / "b", WEIGHTS, rope_scaling={"type": "odd"}), "odd"),
        (write_folder(tmp_path / "c", extra), "router"),
    ):
        with pytest.raises(tenon.UnsupportedError, match=name):
            Generator(path)


def test_greedy_tokens_follow_the_reference_and_prompts_reuse_the_cache(tmp_path):
    model = Generator(write_folder(tmp_path, WEIGHTS), cache="f32")
    for prompt, reused in ((TOKENS, 0), ([*TOKENS[:12], 1, 2], 12), (TOKENS[:5], 4)):
        generation = generated(model, prompt, temperature=0, max_tokens=8)
        expected = reference_logits(WEIGHTS, prompt + generation.tokens)[len(prompt) - 1 : -1]
        assert generation.tokens == list(expected.argmax(-1))
        assert (len(expected), generation.reused, generation.finish) == (8, reused, "max_tokens")


def test_the_context_bounds_prompts_and_generation(tmp_path):
    model = Generator(write_folder(tmp_path, WEIGHTS), context=24)
    with pytest.raises(tenon.ArgumentError, match=r"40 tokens.* 24"):
        model.generate(TOKENS * 2)
    with pytest.raises(tenon.ArgumentError, match="vocabulary"):
        model.generate([64])
    generation = generated(model, TOKENS)
    assert (len(generation.tokens), generation.finish) == (5, "context")


def test_an_end_token_ends_the_generation(tmp_path):
    first = int(reference_logits(WEIGHTS, TOKENS)[-1].argmax())
    model = Generator(write_folder(tmp_path, WEIGHTS, eos_token_id=[1000, first]))
    ended = generated(model, TOKENS, temperature=0)
    assert (ended.tokens, ended.finish) == ([], "end_token")
    assert generated(model, TOKENS, temperature=0, max_tokens=1, ignore_end=True).tokens == [first]


@pytest.mark.parametrize(
    ("options", "keeps"),
    [
        ({}, lambda shares: shares > 0),
        ({"top_k": 3}, lambda shares: np.arange(64) < 3),
        ({"top_p": 0.6}, lambda shares: shares.cumsum() - shares < 0.6),
        ({"min_p": 0.3}, lambda shares: shares >= 0.3 * shares[0]),
        ({"repetition_penalty": 3, "top_k": 9}, lambda shares: np.arange(64) < 9),
    ],
)
def test_samples_have_the_right_distribution(tmp_path, options, keeps):
    model, draws = Generator(write_folder(tmp_path, WEIGHTS)), 2000
    logits, penalty = model.logits(TOKENS)[-1].copy(), options.get("repetition_penalty", 1)
    logits[TOKENS] *= np.where(logits[TOKENS] > 0, 1 / penalty, penalty)
    order = np.argsort(-logits)
    shares = np.exp(logits[order] / 1.3)
    shares *= keeps(shares / shares.sum())
    settings = {"temperature": 1.3, "top_k": 0, "top_p": 1, "min_p": 0, "max_tokens": 1} | options
    drawn = [generated(model, TOKENS, seed=seed, **settings).tokens[0] for seed in range(draws)]
    counts, expected = np.bincount(drawn, minlength=64)[order], shares / shares.sum() * draws
    assert np.all(abs(counts - expected) <= 4.5 * np.sqrt(expected))


def test_pieces_are_whole_characters_and_stop_texts_are_left_out(folder, tokenizer):
    model = Generator(folder)
    for seed in range(20):
        settings = {"seed": seed, "temperature": 50, "top_k": 0, "max_tokens": 60}
        whole = model.generate("the cat", **settings)
        assert "".join(whole) == whole.text == tokenizer.decode(whole.tokens)
        stop = whole.text[30:34].replace("\0", "") or "none"
        stopped = generated(model, "the cat", stop=["never ever", stop], **settings)
        assert stopped.text == whole.text.partition(stop)[0]


def test_chat_uses_the_template_in_a_sandbox(folder):
    model, messages = Generator(folder), [{"role": "user", "content": "{{ 1 }}"}]
    assert model.render(messages) == "<s>user: {{ 1 }}\n"
    earlier = model.chat(messages, temperature=0, max_tokens=6)
    plain = generated(model, "user: {{ 1 }}\n", temperature=0, max_tokens=6)
    with pytest.raises(tenon.CancelledError):
        earlier.read()
    assert model.chat(messages, temperature=0, max_tokens=6).read() == plain.text
    model.chat_template = "{% generation -%} {{ tools is none }} {%- endgeneration %}"
    assert model.render(messages) == "True"
    model.chat_template = "{{ messages.__class__.__mro__ }}"
    with pytest.raises(tenon.ArgumentError, match="unsafe"):
        model.chat(messages)


def test_the_module_chats(folder):
    command = [sys.executable, "-m", "tenon.text", folder, "--temperature=0", "--max-tokens=4"]
    result = subprocess.run(command, input=b"a cat\n", capture_output=True, check=True)
    reply = Generator(folder).generate("user: a cat\n", temperature=0, max_tokens=4).read()
    assert result.stdout.decode() == reply + "\n"


@pytest.mark.parametrize("backend", ["cpu", "interpreter"])
def test_shared_cases(shared, backend):
    cases = sorted((shared / "language").iterdir())
    assert cases
    for case in cases:
        logits = Generator(case, backend=backend).logits(np.load(case / "tokens.npy").tolist())
        atol = json.loads((case / "data.json").read_text())["atol"]
        assert abs(logits - np.load(case / "logits.npy")).max() <= atol, case.name
