"""Tiny language models and tokenizers in each format, and what they should compute."""

import json
import random

import gguf
import numpy as np
from safetensors.numpy import save_file
from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, processors, trainers
from tokenizers import normalizers as norm
from tokenizers import pre_tokenizers as pre

WIDTH, INNER, HEADS, KEY_HEADS, HEAD, CONTEXT = 32, 32, 4, 2, 8, 96
WORDS = [
    *[
        "the",
        "a",
        "cat's",
        "IT'S",
        "we'll",
        "then",
        "there",
        "12",
        "3456",
        "7.5",
        "naïve",
        "é",
        "日本語",
        "да",
        "🙂",
        "½",
        "ﬁ",
        "٣",
    ]
]
WORDS += [" ", "  ", "   ", "\n", "\r\n\n", "\t", "\u00a0", "\u180e", "\0", "?!", "_", "▁", "/"]
WORDS += ["<s>", "</s>", "<s", "<tool>", "<left>", "word"]
LLAMA3_PATTERN = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)


def texts(count, seed=0):
    chance = random.Random(seed)
    return [
        "".join(chance.choice(WORDS) + chance.choice(["", " "]) for _ in range(chance.randrange(9)))
        for _ in range(count)
    ]


def trained(tokenizer, merges, alphabet=()):
    corpus = [text.replace("語", "").replace("<", "") for text in texts(300, 1)]
    trainer = trainers.BpeTrainer(
        vocab_size=max(len(alphabet), 60) + merges,
        special_tokens=["<unk>", "<s>", "</s>"],
        initial_alphabet=list(alphabet),
        show_progress=False,
    )
    tokenizer.train_from_iterator(corpus, trainer)
    return tokenizer


def byte_level(*splitters, normalizer=None, merges=80, **model):
    tokenizer = Tokenizer(models.BPE(**model))
    tokenizer.normalizer = normalizer
    tokenizer.pre_tokenizer = pre.Sequence([*splitters])
    tokenizer.decoder = decoders.ByteLevel()
    return trained(tokenizer, merges, pre.ByteLevel.alphabet())


def like_llama3(merges=80):
    split = pre.Split(Regex(LLAMA3_PATTERN), "isolated")
    spell = pre.ByteLevel(False, use_regex=False)
    return beginning(byte_level(split, spell, merges=merges, ignore_merges=True))


def sentencepiece(splitter=None, byte_fallback=True, merges=80):
    tokenizer = Tokenizer(models.BPE(unk_token="<unk>", fuse_unk=True, byte_fallback=byte_fallback))
    tokenizer.pre_tokenizer = pre.Metaspace()
    spelled = json.loads(trained(tokenizer, merges).to_str())
    vocabulary = spelled["model"]["vocab"]
    for byte in range(256 * byte_fallback):
        vocabulary[f"<0x{byte:02X}>"] = len(vocabulary)
    tokenizer = Tokenizer.from_str(json.dumps(spelled))
    tokenizer.pre_tokenizer = splitter
    if not splitter:
        tokenizer.normalizer = norm.Sequence([norm.Prepend("▁"), norm.Replace(" ", "▁")])
    return beginning(tokenizer)


def beginning(tokenizer):
    tokenizer.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 1)])
    return tokenizer


def with_added_tokens(tokenizer):
    tokenizer.add_tokens(
        [
            AddedToken("<tool>", rstrip=True, normalized=False),
            AddedToken("<left>", lstrip=True, normalized=False),
            AddedToken("word", single_word=True, normalized=True),
        ]
    )
    return tokenizer


def random_weights(vocabulary=64, layers=2):
    """By their Hugging Face names, and exact in f16."""
    chance = np.random.default_rng(0)
    shapes = {"model.embed_tokens": (vocabulary, WIDTH), "model.norm": (WIDTH,)}
    for layer in range(layers):
        for name, shape in {
            "input_layernorm": (WIDTH,),
            "self_attn.q_proj": (HEADS * HEAD, WIDTH),
            "self_attn.k_proj": (KEY_HEADS * HEAD, WIDTH),
            "self_attn.v_proj": (KEY_HEADS * HEAD, WIDTH),
            "self_attn.o_proj": (WIDTH, HEADS * HEAD),
            "post_attention_layernorm": (WIDTH,),
            "mlp.gate_proj": (INNER, WIDTH),
            "mlp.up_proj": (INNER, WIDTH),
            "mlp.down_proj": (WIDTH, INNER),
        }.items():
            shapes[f"model.layers.{layer}.{name}"] = shape
    return {
        f"{name}.weight": chance.normal(len(shape) == 1, 0.25, shape).astype(np.float16)
        for name, shape in shapes.items()
    }


def layer_count(weights):
    return sum(name.endswith("input_layernorm.weight") for name in weights)


def reference_logits(weights, tokens, window=CONTEXT, slowed=1):
    def weight(name):
        return weights[f"{name}.weight"].astype(np.float64)

    def normal(x, name):
        return x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-5) * weight(name)

    def heads(x, name):
        x = (x @ weight(name).T).reshape(len(tokens), -1, HEAD).swapaxes(0, 1)
        return x.repeat(HEADS // len(x), 0)

    def turn(x):
        turned = (x[..., : HEAD // 2] + 1j * x[..., HEAD // 2 :]) * np.exp(1j * angles)
        return np.concatenate([turned.real, turned.imag], -1)

    steps = np.arange(len(tokens))
    angles = np.outer(steps, 1e4 ** -(np.arange(0, HEAD, 2) / HEAD)) / slowed
    seen = (steps[:, None] >= steps) & (steps[:, None] - steps < window)
    x = weight("model.embed_tokens")[tokens]
    for at in (f"model.layers.{layer}." for layer in range(layer_count(weights))):
        h = normal(x, at + "input_layernorm")
        q, k, v = (heads(h, f"{at}self_attn.{part}_proj") for part in "qkv")
        shares = np.exp(turn(q) @ turn(k).swapaxes(1, 2) / np.sqrt(HEAD)) * seen
        mixed = (shares / shares.sum(-1, keepdims=True) @ v).swapaxes(0, 1)
        x = x + mixed.reshape(len(tokens), -1) @ weight(at + "self_attn.o_proj").T
        h = normal(x, at + "post_attention_layernorm")
        gate, up = h @ weight(at + "mlp.gate_proj").T, h @ weight(at + "mlp.up_proj").T
        x = x + (gate / (1 + np.exp(-gate)) * up) @ weight(at + "mlp.down_proj").T
    return normal(x, "model.norm") @ weight("model.embed_tokens").T


def write_folder(folder, weights, tokenizer=None, shards=1, **settings):
    folder.mkdir(exist_ok=True)
    config = {
        "model_type": "llama",
        "num_hidden_layers": layer_count(weights),
        "num_attention_heads": HEADS,
        "max_position_embeddings": CONTEXT,
        "rms_norm_eps": 1e-5,
    }
    (folder / "config.json").write_text(json.dumps(config | settings))
    files = {name: f"model-{i % shards}.safetensors" for i, name in enumerate(weights)}
    for file in set(files.values()):
        part = {name: weights[name] for name in weights if files[name] == file}
        save_file(part, folder / (file if shards > 1 else "model.safetensors"))
    if shards > 1:
        (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": files}))
    if tokenizer:
        tokenizer.save(str(folder / "tokenizer.json"), pretty=False)
    return folder


def add_vocabulary(writer, tokenizer, splitter):
    model = json.loads(tokenizer.to_str())["model"]
    tokens = sorted(model["vocab"], key=model["vocab"].get)
    writer.add_tokenizer_model("gpt2" if splitter else "llama")
    writer.add_token_list(tokens)
    writer.add_token_types([2, 3, 3] + [6 if t.startswith("<0x") else 1 for t in tokens[3:]])
    writer.add_bos_token_id(1)
    if splitter:
        writer.add_tokenizer_pre(splitter)
        writer.add_token_merges([" ".join(pair) for pair in model["merges"]])
    else:
        writer.add_token_scores([-float(id) for id in range(len(tokens))])


def write_gguf(
    path, weights, tokenizer=None, splitter=None, kind=None, family="llama", yarn=None, **options
):
    writer = gguf.GGUFWriter(path, family, **options)
    if yarn:
        writer.add_rope_scaling_type(gguf.RopeScalingType.YARN)
        writer.add_rope_scaling_factor(yarn["factor"])
        writer.add_rope_scaling_yarn_attn_factor(yarn["attention_factor"])
    writer.add_block_count(layer_count(weights))
    writer.add_context_length(CONTEXT)
    writer.add_head_count(HEADS)
    writer.add_layer_norm_rms_eps(1e-5)
    if tokenizer:
        add_vocabulary(writer, tokenizer, splitter)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, layer_count(weights))
    for name, x in weights.items():
        if "q_proj" in name or "k_proj" in name:
            x = x.reshape(-1, 2, HEAD // 2, WIDTH).swapaxes(1, 2).reshape(x.shape)
        own_kind = kind if x.ndim == 2 else None
        stored = gguf.quantize(x.astype(np.float32), own_kind) if own_kind else x
        writer.add_tensor(names.get_name(name, [".weight"]), stored, raw_dtype=own_kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path
