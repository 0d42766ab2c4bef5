#!/usr/bin/env python3
"""Compares Tenon with ONNX Runtime on large models from Hugging Face, with real input.

Models are kept in $TENON_MODEL_CACHE (default: ~/.cache/tenon/models). $TENON names the command
(default: build/tenon). Needs numpy, pillow, onnx, onnxruntime, huggingface_hub, tokenizers<1 and
transformers, and for the first export torch and timm.
"""

import argparse
import json
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import model_cache
import numpy as np
from cases import Array, Feed, reference_session, tenon, value_range, write_case
from huggingface_hub import hf_hub_download

FLOAT_LIMIT = 1e-4
COSINE_LIMIT = 0.99
GREEDY_TOKENS = 20

SENTENCES = [
    "A tenon is the tongue of wood that fits into a mortise.",
    "The ferry leaves at dawn, weather permitting, and returns before the evening tide.",
    "Nobody expected the small bakery on the corner to outlast the bank across the street.",
    "Bring an umbrella.",
]
PROMPT = "The best way to learn a new language is to"
PHONEMES = "həlˈoʊ wˈɜːld, ðɪs ɪz ɐ tˈɛst."  # noqa: RUF001

Verdict = tuple[bool, str]


@dataclass
class Subject:
    path: Path
    backend: str

    @cached_property
    def reference(self) -> Any:
        return reference_session(self.path)

    def run(self, feed: Feed) -> list[Array]:
        with tempfile.TemporaryDirectory() as folder:
            words: list[str | Path] = ["run", self.path, "-b", self.backend, "-o", folder]
            for index, (name, array) in enumerate(feed.items()):
                np.save(f"{folder}/input_{index}.npy", array)
                words += ["-i", f"{name}={folder}/input_{index}.npy"]
            result = tenon(*words)
            if result.returncode:
                raise RuntimeError(result.stderr.strip() or f"exit status {result.returncode}")
            count = len(self.reference.get_outputs())
            return [np.load(f"{folder}/output_{index}.npy") for index in range(count)]

    def first_outputs(self, feeds: list[Feed]) -> list[tuple[Array, Array]]:
        pairs = [(self.run(feed)[0], self.reference.run(None, feed)[0]) for feed in feeds]
        for got, expected in pairs:
            if got.shape != expected.shape:
                raise RuntimeError(f"shape {got.shape}, expected {expected.shape}")
        return pairs


def largest_error(pairs: list[tuple[Array, Array]]) -> float:
    errors = [np.abs(got - expected).max() / value_range(expected) for got, expected in pairs]
    return float(np.max(errors))


def compare_floats(subject: Subject, feeds: list[Feed]) -> Verdict:
    """`tenon run` gives the figure, and `tenon check` runs all the feeds on one executable."""
    error = largest_error(subject.first_outputs(feeds))
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "model.onnx").symlink_to(subject.path)
        write_case(Path(folder), subject.reference, feeds, FLOAT_LIMIT)
        result = tenon("check", folder, "-b", subject.backend)
    text = f"largest error {error:.1e} of the range"
    return (True, text) if result.returncode == 0 else (False, f"{text}; {result.stdout.strip()}")


def compare_quantized(subject: Subject, feeds: list[Feed]) -> Verdict:
    pairs = subject.first_outputs(feeds)
    least = np.min([np.vdot(a, b) / np.linalg.norm(a) / np.linalg.norm(b) for a, b in pairs])
    return bool(least >= COSINE_LIMIT), f"least cosine similarity {least:.4f}"


def tokenizer(repository: str) -> Any:
    from tokenizers import Tokenizer

    return Tokenizer.from_file(hf_hub_download(repository, "tokenizer.json"))


def sentence_feeds() -> list[Feed]:
    words = tokenizer(model_cache.MINILM)
    feeds = []
    for batch, length in [(1, 128), (4, 24), (2, 7)]:
        words.enable_truncation(length)
        words.enable_padding(length=length)
        encoded = words.encode_batch(SENTENCES[:batch])
        fields = {
            "input_ids": "ids",
            "attention_mask": "attention_mask",
            "token_type_ids": "type_ids",
        }
        feeds.append(
            {
                name: np.array([getattr(row, field) for row in encoded], np.int64)
                for name, field in fields.items()
            }
        )
    return feeds


def image_feeds() -> list[Feed]:
    return [{"input": pixels} for pixels in model_cache.photographs()]


def recording_feeds() -> list[Feed]:
    from transformers import WhisperFeatureExtractor

    extract = WhisperFeatureExtractor()
    return [
        {"features": extract(samples, sampling_rate=16000, return_tensors="np").input_features}
        for samples in model_cache.recordings()
    ]


def speech_feeds() -> list[Feed]:
    config = Path(hf_hub_download(model_cache.VOICES, model_cache.VOICE + ".json"))
    table = json.loads(config.read_text(encoding="utf-8"))["phoneme_id_map"]
    ids = [number for symbol in "_".join(f"^{PHONEMES}$") for number in table[symbol]]
    without_noise = np.array([0, 1, 0], np.float32)
    return [
        {
            "input": np.array([ids], np.int64),
            "input_lengths": np.array([len(ids)], np.int64),
            "scales": without_noise,
        }
    ]


def generate(
    run: Callable[[Feed], list[Array]], cache_inputs: list[Any]
) -> tuple[list[int], Array]:
    """The greedy tokens after a prompt, and the logits that chose them."""
    tokens = tokenizer(model_cache.GPT).encode(PROMPT).ids
    cache = [np.zeros((1, x.shape[1], 0, x.shape[3]), np.float32) for x in cache_inputs]
    rows = []
    for _ in range(GREEDY_TOKENS):
        known = cache[0].shape[2]
        feed = {
            "tokens": np.array([tokens[known:]], np.int64),
            "positions": np.arange(known, len(tokens), dtype=np.int64)[None],
            **{x.name: array for x, array in zip(cache_inputs, cache, strict=True)},
        }
        logits, *cache = run(feed)
        rows.append(logits[0, -1])
        tokens.append(int(rows[-1].argmax()))
    return tokens[-GREEDY_TOKENS:], np.stack(rows)


def compare_generation(subject: Subject) -> Verdict:
    cache_inputs = subject.reference.get_inputs()[2:]
    tokens, logits = generate(subject.run, cache_inputs)
    expected, expected_logits = generate(lambda x: subject.reference.run(None, x), cache_inputs)
    same = sum(a == b for a, b in zip(tokens, expected, strict=True))
    error = largest_error([(logits, expected_logits)])
    text = tokenizer(model_cache.GPT).decode(tokens)
    return (
        same == GREEDY_TOKENS and error <= FLOAT_LIMIT,
        f"{same} of {GREEDY_TOKENS} tokens, largest error {error:.1e} of the range: {text!r}",
    )


COMPARISONS: dict[str, Callable[[Subject], Verdict]] = {
    "minilm": lambda subject: compare_floats(subject, sentence_feeds()),
    "minilm_int8": lambda subject: compare_quantized(subject, sentence_feeds()),
    "minilm_dynamic": lambda subject: compare_quantized(subject, sentence_feeds()),
    "whisper_encoder": lambda subject: compare_floats(subject, recording_feeds()),
    "whisper_encoder_dynamic": lambda subject: compare_quantized(subject, recording_feeds()),
    "resnet50": lambda subject: compare_floats(subject, image_feeds()),
    "resnet50_int8": lambda subject: compare_quantized(subject, image_feeds()),
    "distilgpt2": compare_generation,
    "piper": lambda subject: compare_floats(subject, speech_feeds()),
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", help=f"default: {' '.join(COMPARISONS)}")
    parser.add_argument("-b", "--backend", default="cpu")
    parser.add_argument("--fetch-only", action="store_true", help="fill the cache, and stop")
    args = parser.parse_args()
    if unknown := set(args.models) - set(COMPARISONS):
        parser.error(f"unknown models: {', '.join(sorted(unknown))}")
    failures = 0
    for name in args.models or COMPARISONS:
        path = model_cache.model_path(name).resolve()
        if args.fetch_only:
            print(path)
            continue
        try:
            passed, text = COMPARISONS[name](Subject(path, args.backend))
        except RuntimeError as error:
            passed, text = False, str(error)
        print(f"{'ok  ' if passed else 'FAIL'} {name}: {text}", flush=True)
        failures += not passed
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
