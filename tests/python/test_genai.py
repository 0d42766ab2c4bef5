"""A folder as ONNX Runtime GenAI's builder lays it out, round one layer of attention. As in a
LongRoPE model, what it caches depends on the length of the whole text."""

import json

import numpy as np
import onnx
import pytest
import tenon
from tenon.text import Generator

TABLE = np.random.default_rng(0).normal(size=(24, 8)).astype(np.float32)
MODEL = """
<ir_version: 10, opset_import: ["" : 21, "com.microsoft" : 1]>
main (int64[1,S] input_ids, int64[1,T] attention_mask,
      float[1,1,P,8] past_k0, float[1,1,P,8] past_v0)
    => (float[1,S,24] logits, float[1,1,T,8] k0, float[1,1,T,8] v0)
    <int64[1] axis = {1}, int64 one = {1}, int64 short_context = {160}> {
    rows = Gather(table, input_ids)
    lengths = ReduceSum <keepdims = 0> (attention_mask, axis)
    wide_lasts = Sub(lengths, one)
    lasts = Cast <to = 6> (wide_lasts)
    sizes = Shape(attention_mask)
    wide_total = Gather(sizes, one)
    total = Cast <to = 6> (wide_total)
    is_long = Greater(wide_total, short_context)
    sign = If(is_long) <
        then_branch = long () => (float a) { a = Constant <value_float = -1.0> () },
        else_branch = short () => (float b) { b = Constant <value_float = 1.0> () }>
    x = Mul(rows, sign)
    y, k0, v0 = com.microsoft.GroupQueryAttention <num_heads = 1, kv_num_heads = 1, scale = 0.1>
        (x, x, x, past_k0, past_v0, lasts, total)
    logits = MatMul(y, output)
}
"""


def reference_logits(tokens):
    x = TABLE[tokens] * (-1 if len(tokens) > 160 else 1)
    shares = np.tril(np.exp(x @ x.T * 0.1))
    return shares / shares.sum(-1, keepdims=True) @ x @ -TABLE.T


@pytest.fixture
def folder(tmp_path):
    model = onnx.parser.parse_model(MODEL)
    for name, array in (("table", TABLE), ("output", -TABLE.T)):
        model.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
    onnx.save(model, tmp_path / "decoder.onnx")
    decoder = {
        "filename": "decoder.onnx",
        "head_size": 8,
        "num_key_value_heads": 1,
        "num_hidden_layers": 1,
        "inputs": {"past_key_names": "past_k%d", "past_value_names": "past_v%d"},
        "outputs": {"present_key_names": "k%d", "present_value_names": "v%d"},
    }
    config = {"model": {"context_length": 200, "decoder": decoder}}
    (tmp_path / "genai_config.json").write_text(json.dumps(config))
    return tmp_path


@pytest.mark.parametrize("backend", ["cpu", "interpreter"])
def test_long_prompts_steps_and_shorter_prompts_share_one_cache(folder, backend):
    model = Generator(folder, backend=backend)
    long = np.random.default_rng(1).integers(24, size=150).tolist()
    np.testing.assert_allclose(model.logits(long), reference_logits(long), atol=1e-4)
    prompt = long[:6]
    generation = model.generate(prompt, temperature=0, max_tokens=10)
    generation.read()
    expected = reference_logits(prompt + generation.tokens)[5:-1].argmax(-1)
    assert (generation.tokens, generation.reused) == (list(expected), 5)


def test_a_text_that_outgrows_the_short_context_runs_again(folder):
    model, text = Generator(folder), np.random.default_rng(1).integers(24, size=157).tolist()
    generation = model.generate(text, temperature=0, max_tokens=8)
    generation.read()
    for token in generation.tokens:
        assert token == reference_logits(text)[-1].argmax()
        text.append(token)
    for prompt in (text, text[:5]):
        np.testing.assert_allclose(model.logits(prompt), reference_logits(prompt), atol=1e-4)


def test_settings_that_the_model_cannot_follow_are_refused(folder):
    with pytest.raises(tenon.ArgumentError, match="context of 200"):
        Generator(folder, context=201)
    with pytest.raises(tenon.ArgumentError, match="keeps the types"):
        Generator(folder, quantize="q4_0")
