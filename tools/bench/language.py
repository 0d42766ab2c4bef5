"""Measures language models beside llama.cpp and ONNX Runtime GenAI, and checks their tokens against
tokenizers and transformers. Start it with `tools/dev language`."""

import argparse
import json
import random
import subprocess
import sys
import tempfile
import time
import unicodedata
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from language_files import LLAMA_CPP_TYPES, RANDOM, SMOLLM, source, variant
from tenon.text import Generator, Tokenizer

ROOT = Path(__file__).resolve().parents[2]
PROMPT, NEW = 512, 32
PARTS = ["tokens", "greedy", "quality", "speed"]


def prose() -> str:
    return "".join(path.read_text() for path in sorted((ROOT / "docs").glob("*.md")))


def varied_texts(count: int) -> list[str]:
    """Prose, code, markers, spaces, and characters from all over Unicode."""
    chance, text = random.Random(0), prose()
    assigned = [c for c in map(chr, range(0x20000)) if unicodedata.category(c) not in ("Cn", "Cs")]
    odd = [*" \t\r\n\0\u00a0\u2581'0159", "  ", "'S", "'ll", "<s>", "</s>", "<|im_end|>", "<|"]

    def part() -> str:
        pool = chance.choice([text, text, assigned, assigned[:2000], odd])
        at = chance.randrange(len(pool))
        return "".join(pool[at : at + chance.randint(1, 40 if pool is text else 3)])

    return ["".join(part() for _ in range(chance.randrange(8))) for _ in range(count)]


def write_sentencepiece(path: Path) -> None:
    """A vocabulary of Llama 2's kind, learnt from the manual."""
    from tokenizers import Tokenizer as Theirs
    from tokenizers import models, normalizers, pre_tokenizers, trainers

    made = Theirs(models.BPE(unk_token="<unk>", fuse_unk=True, byte_fallback=True))
    made.pre_tokenizer = pre_tokenizers.Metaspace()
    trainer = trainers.BpeTrainer(special_tokens=["<unk>", "<s>", "</s>"], show_progress=False)
    made.train_from_iterator(prose().splitlines(), trainer)
    made.pre_tokenizer = None
    made.normalizer = normalizers.Sequence(
        [normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")]
    )
    spelled = json.loads(made.to_str())
    for byte in range(256):
        spelled["model"]["vocab"].setdefault(f"<0x{byte:02X}>", len(spelled["model"]["vocab"]))
    path.write_text(json.dumps(spelled))


def check_tokens() -> bool:
    from tokenizers import Tokenizer as Theirs

    texts, byte_level, fine = varied_texts(10000), source(SMOLLM) / "tokenizer.json", True
    with tempfile.NamedTemporaryFile() as file:
        write_sentencepiece(pieces := Path(file.name))
        for name, ours, path in (
            ("byte-level, from tokenizer.json", Tokenizer(byte_level), byte_level),
            ("byte-level, from a GGUF", Generator(variant(SMOLLM, "F16")), byte_level),
            ("SentencePiece-style", Tokenizer(pieces), pieces),
        ):
            theirs = Theirs.from_file(str(path))
            wrong = [text for text in texts if ours.encode(text) != theirs.encode(text).ids]
            print(f"{name}: {len(wrong)} of {len(texts)} texts differ", *map(ascii, wrong[:3]))
            fine &= not wrong
    return fine


def exact_model() -> Any:
    import torch
    from transformers import AutoModelForCausalLM

    torch.set_grad_enabled(False)
    return AutoModelForCausalLM.from_pretrained(source(SMOLLM), dtype=torch.float32)


def check_greedy() -> bool:
    import torch

    prompt = Tokenizer(source(SMOLLM) / "tokenizer.json").encode("The history of the bicycle")
    options = {"do_sample": False, "max_new_tokens": 40, "eos_token_id": None}
    expected = exact_model().generate(torch.tensor([prompt]), **options)[0, len(prompt) :].tolist()
    fine = True
    for name, path in (("F16 GGUF", variant(SMOLLM, "F16")), ("folder", source(SMOLLM))):
        ours = Generator(path).generate(prompt, temperature=0, max_tokens=40, ignore_end=True)
        ours.read()
        print(f"{name}: 40 greedy tokens {'equal' if ours.tokens == expected else 'DIFFER'}")
        fine &= ours.tokens == expected
    return fine


def report_quality(kinds: list[str]) -> None:
    import llama_cpp
    import torch

    tokens = Tokenizer(source(SMOLLM) / "tokenizer.json").encode(prose()[:20000])[:PROMPT]
    exact = exact_model()(torch.tensor([tokens])).logits[0].log_softmax(-1)

    def divergence(logits: Any) -> float:
        theirs = torch.tensor(np.array(logits)).log_softmax(-1)
        return float((exact.exp() * (exact - theirs)).sum(-1).mean())

    for kind in kinds:
        path = variant(SMOLLM, kind)
        peer = llama_cpp.Llama(str(path), n_ctx=PROMPT, logits_all=True, verbose=False)
        peer.eval(tokens)
        ours, theirs = divergence(Generator(path).logits(tokens)), divergence(peer.scores)
        print(f"{kind}: mean KL {ours:.5f}, llama.cpp {theirs:.5f}, ratio {ours / theirs:.3f}")


def json_from(*command: object) -> dict[str, float]:
    done = subprocess.run([str(word) for word in command], check=True, stdout=subprocess.PIPE)
    return dict(json.loads(done.stdout))


def time_tenon(path: Path, threads: int, depths: list[int]) -> dict[str, float]:
    bench = [ROOT / "build/tenon", "bench", path, "--json", "--seconds=0", f"--threads={threads}"]
    result = json_from(*bench, f"--prompt-tokens={PROMPT}", "--new-tokens=0")
    for depth in depths:
        steps = json_from(*bench, "--prompt-tokens=0", f"--new-tokens={NEW}", f"--depth={depth}")
        result[f"depth {depth}"] = steps["new_tokens_per_s"]
    return result


def memory_bandwidth(threads: int) -> float:
    """In bytes a second: the best of three passes over a gigabyte."""
    words, best = np.ones((threads, (1 << 27) // threads), np.int64), 0.0
    with ThreadPoolExecutor(threads) as pool:
        for _ in range(3):
            start = time.perf_counter()
            list(pool.map(np.max, words))
            best = max(best, words.nbytes / (time.perf_counter() - start))
    return best


def report_speed(path: Path, threads: int, depths: list[int], seconds: float) -> None:
    """Each figure is the best of the rounds, in which the runtimes take turns."""
    peers = ["genai"] if path.is_dir() else ["llama.cpp", "llama.cpp-flash"]
    script = [sys.executable, Path(__file__).with_name("language_peers.py")]
    for file in filter(Path.is_file, [path, *path.glob("*")]):  # or whoever is first pays the disk
        with file.open("rb") as stream:
            while stream.read(1 << 20):
                continue
    ours: list[dict[str, float]] = []
    theirs, end = [], time.monotonic() + seconds
    while not ours or time.monotonic() < end:
        ours.append(time_tenon(path, threads, depths))
        theirs += [json_from(*script, p, path, threads, PROMPT, NEW, *depths) for p in peers]
    print(f"{path.parent.name} {path.name}, threads={threads}, rounds={len(ours)}")
    print(f"  {'':20} {'Tenon':>14} {peers[0]:>14}  ratio")
    for key in theirs[0]:
        best = min if key in ("first_token_ms", "peak_rss_bytes") else max
        a, b = (best(result[key] for result in results) for results in (ours, theirs))
        print(f"  {key:20} {a:14,.1f} {b:14,.1f} {a / b:6.2f}", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/dev language", description=__doc__)
    every_kind, models = [*LLAMA_CPP_TYPES, "genai"], [SMOLLM, RANDOM]
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--models", nargs="+", choices=models, default=models)
    parser.add_argument("--kinds", nargs="+", choices=every_kind, default=every_kind)
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2])
    parser.add_argument("--depths", nargs="+", type=int, default=[32, 2000])
    parser.add_argument("--seconds", type=float, default=30, help="of rounds, for each comparison")
    args = parser.parse_args()
    checks = {"tokens": check_tokens, "greedy": check_greedy}
    failed = [name for name, check in checks.items() if name in args.parts and not check()]
    if "quality" in args.parts:
        report_quality([kind for kind in args.kinds if kind != "genai"])
    for threads in args.threads if "speed" in args.parts else []:
        print(f"threads={threads}: memory is read at {memory_bandwidth(threads) / 1e9:.1f} GB/s")
    for model in args.models if "speed" in args.parts else []:
        for path in [variant(model, kind) for kind in args.kinds]:
            for threads in args.threads:
                report_speed(path, threads, args.depths, args.seconds)
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
