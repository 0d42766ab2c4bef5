"""Makes the language models that are measured, each once, in a cache folder."""

import ctypes
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

SMOLLM = "SmolLM2-135M-Instruct"
RANDOM = "random-1B"
LLAMA_CPP_TYPES = {"Q4_0": 2, "Q8_0": 7, "Q4_K_M": 15}


def cached(model: str, name: str, make: Callable[[Path], object]) -> Path:
    root = Path(os.environ.get("TENON_MODEL_CACHE", Path.home() / ".cache/tenon/models"))
    path = root / model / name
    if not path.exists():
        print(f"Making {path}", file=sys.stderr)
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f"draft-{name}")
        make(draft)
        draft.rename(path)
    return path


def write_random(folder: Path) -> None:
    """With the layers of Llama 3.2 1B, whose weights fit in no CPU's cache."""
    import torch
    from transformers import AutoModelForCausalLM, LlamaConfig

    config = LlamaConfig.from_pretrained(source(SMOLLM))
    config.update({"hidden_size": 2048, "intermediate_size": 8192, "num_hidden_layers": 16})
    config.update({"num_attention_heads": 32, "num_key_value_heads": 8})
    torch.manual_seed(0)
    AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).save_pretrained(folder)
    for file in source(SMOLLM).glob("tokenizer*.json"):
        shutil.copy(file, folder)


def source(model: str) -> Path:
    """The Hugging Face folder."""
    from huggingface_hub import snapshot_download

    if model == RANDOM:
        return cached(model, "source", write_random)
    files = ["*.json", "model.safetensors"]
    return Path(snapshot_download(f"HuggingFaceTB/{model}", allow_patterns=files))


def add_vocabulary(writer: Any, folder: Path, config: dict[str, Any]) -> None:
    tokenizer = json.loads((folder / "tokenizer.json").read_text())
    vocabulary, merges = tokenizer["model"]["vocab"], tokenizer["model"]["merges"]
    special = {token["id"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(sorted(vocabulary, key=vocabulary.get))
    writer.add_token_types([3 if id in special else 1 for id in range(len(vocabulary))])
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)


def write_f16(folder: Path, path: Path) -> None:
    import gguf
    from safetensors import safe_open

    config = json.loads((folder / "config.json").read_text())
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads["q_proj"])
    writer.add_head_count_kv(heads["k_proj"])
    writer.add_rope_freq_base(config.get("rope_parameters", config)["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    add_vocabulary(writer, folder, config)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    with safe_open(folder / "model.safetensors", "pt") as file:
        for name in file.offset_keys():
            x = file.get_tensor(name)
            if count := heads.get(name.split(".")[-2]):  # the rope's halves become neighbours
                x = x.reshape(count, 2, -1, x.shape[1]).swapaxes(1, 2).reshape(x.shape)
            x = x.half() if x.ndim > 1 else x.float()
            writer.add_tensor(names.get_name(name, [".weight"]), x.numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def quantize(f16: Path, kind: str, path: Path) -> None:
    import llama_cpp

    settings = llama_cpp.llama_model_quantize_default_params()
    settings.ftype = LLAMA_CPP_TYPES[kind]
    if llama_cpp.llama_model_quantize(bytes(f16), bytes(path), ctypes.byref(settings)):
        raise RuntimeError(f"llama.cpp could not make {path}")


def build_genai(folder: Path, path: Path) -> None:
    command = [sys.executable, "-m", "onnxruntime_genai.models.builder", "-p", "int4", "-e", "cpu"]
    command += ["-i", str(folder), "-o", str(path), "-c", str(path / "scratch")]
    subprocess.run(command, check=True, capture_output=True)


def variant(model: str, kind: str) -> Path:
    """`kind` is F16, one of LLAMA_CPP_TYPES, or genai."""
    if kind == "genai":
        return cached(model, kind, lambda path: build_genai(source(model), path))
    if kind == "F16":
        return cached(model, "F16.gguf", lambda path: write_f16(source(model), path))
    return cached(model, f"{kind}.gguf", lambda path: quantize(variant(model, "F16"), kind, path))
