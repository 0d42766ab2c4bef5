"""Writes this folder's tiny models, which are also the fuzz targets' seeds."""

import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parents[1] / "python"))

import gguf
import language

KIND = gguf.GGMLQuantizationType.Q4_0
for name, tokenizer, splitter in (
    ("bytes", language.like_llama3(merges=20), "llama-bpe"),
    ("pieces", language.sentencepiece(byte_fallback=False, merges=20), None),
):
    weights = language.random_weights(tokenizer.get_vocab_size(), layers=1)
    language.write_gguf(HERE / f"{name}.gguf", weights, tokenizer, splitter, KIND)
    language.with_added_tokens(tokenizer).save(str(HERE / f"{name}.tokenizer.json"), pretty=False)
language.write_folder(HERE / "folder", language.random_weights(16, layers=1), eos_token_id=2)
