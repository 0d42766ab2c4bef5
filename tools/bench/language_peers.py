"""Times one other runtime on one language model, as `tenon bench` would, and prints JSON.

Usage: language_peers.py llama.cpp|llama.cpp-flash|genai MODEL THREADS PROMPT NEW DEPTH...
Memory is counted from just before the model loads, which leaves Python out.
"""

import json
import random
import re
import sys
import time
from pathlib import Path
from typing import Any


def resident_bytes(field: str) -> int:
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024


class LlamaCpp:
    def __init__(self, flash: bool) -> None:
        import llama_cpp

        self.library, self.flash = llama_cpp, flash

    def load(self, path: str, threads: int, context: int, **options: Any) -> None:
        self.model = self.library.Llama(
            path,
            n_ctx=context,
            n_threads=threads,
            n_threads_batch=threads,
            flash_attn=self.flash,
            use_mmap=False,  # which would count the weights that it repacks twice
            verbose=False,
            **options,
        )

    def clear(self) -> None:
        self.model.reset()

    def run(self, tokens: list[int]) -> None:
        self.model.eval(tokens)


class GenAI:
    def __init__(self) -> None:
        import onnxruntime_genai

        self.library = onnxruntime_genai

    def load(self, path: str, threads: int, context: int) -> None:
        config = self.library.Config(path)
        session = {"session_options": {"intra_op_num_threads": threads}}
        config.overlay(json.dumps({"model": {"decoder": session}}))
        self.model = self.library.Model(config)
        settings = self.library.GeneratorParams(self.model)
        settings.set_search_options(max_length=context + 1)
        self.generator = self.library.Generator(self.model, settings)

    def clear(self) -> None:
        self.generator.rewind_to(0)

    def run(self, tokens: list[int]) -> None:
        self.generator.append_tokens(tokens)


def main() -> None:
    name, path = sys.argv[1:3]
    threads, prompt, new, *depths = map(int, sys.argv[3:])
    peer = GenAI() if name == "genai" else LlamaCpp(flash=name.endswith("flash"))
    context = max(prompt, max(depths) + new)
    tokens = random.Random(1).choices(range(100, 30000), k=context)
    before, start = resident_bytes("VmRSS"), time.perf_counter()
    peer.load(path, threads, context)
    peer.run(tokens[:1])
    result = {"first_token_ms": (time.perf_counter() - start) * 1e3}
    peer.clear()
    start = time.perf_counter()
    peer.run(tokens[:prompt])
    result["prompt_tokens_per_s"] = prompt / (time.perf_counter() - start)
    result["peak_rss_bytes"] = resident_bytes("VmHWM") - before
    for depth in depths:
        peer.clear()
        peer.run(tokens[:depth])
        start = time.perf_counter()
        for token in tokens[depth : depth + new]:
            peer.run([token])
        result[f"depth {depth}"] = new / (time.perf_counter() - start)
    print(json.dumps(result))


if __name__ == "__main__":
    main()
