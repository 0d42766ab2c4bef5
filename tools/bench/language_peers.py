"""Times one other runtime on one language model, as `tenon bench` would, and prints JSON.

Usage: language_peers.py llama.cpp|llama.cpp-flash|genai MODEL THREADS PROMPT NEW DEPTH...
Memory is counted from just before the model loads, which leaves Python out. Each measurement has a
cache with just the room that it needs.
"""

import ctypes
import json
import random
import re
import sys
import time
from pathlib import Path


def resident_bytes(field: str) -> int:
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024


class LlamaCpp:
    """Through its C interface, so that none of its Python wrapper is timed."""

    def __init__(self, flash: bool) -> None:
        import llama_cpp

        self.c, self.flash, self.context = llama_cpp, flash, None
        self.silence = llama_cpp.llama_log_callback(lambda *_: None)
        llama_cpp.llama_log_set(self.silence, None)
        llama_cpp.llama_backend_init()

    def load(self, path: Path, threads: int) -> None:
        settings = self.c.llama_model_default_params()
        settings.load_mode = self.c.LLAMA_LOAD_MODE_NONE  # a mapping counts repacked weights twice
        self.model = self.c.llama_model_load_from_file(bytes(path), settings)
        self.folder, self.threads = path.parent, threads

    def start(self, room: int) -> None:
        if self.context:
            self.c.llama_free(self.context)
        settings = self.c.llama_context_default_params()
        settings.n_ctx = settings.n_batch = room
        settings.n_threads = settings.n_threads_batch = self.threads
        settings.flash_attn_type = int(self.flash)
        self.context = self.c.llama_init_from_model(self.model, settings)

    def clear(self) -> None:
        self.c.llama_memory_clear(self.c.llama_get_memory(self.context), False)

    def run(self, tokens: list[int]) -> None:
        ids = (ctypes.c_int32 * len(tokens))(*tokens)
        if self.c.llama_decode(self.context, self.c.llama_batch_get_one(ids, len(tokens))):
            raise RuntimeError("llama.cpp could not run the tokens")
        self.c.llama_get_logits(self.context)

    def fill(self, tokens: list[int]) -> None:
        """That takes minutes for a large model, so its files share one saved cache."""
        saved = self.folder / f"cache-{len(tokens)}{'-flash' * self.flash}.bin"
        ids, count = (ctypes.c_int32 * len(tokens))(*tokens[:-1]), ctypes.c_size_t(len(tokens) - 1)
        arguments = self.context, bytes(saved), 0, ids, count.value
        if not self.c.llama_state_seq_load_file(*arguments, ctypes.byref(count)):
            self.run(tokens[:-1])
            self.c.llama_state_seq_save_file(*arguments)
        self.run(tokens[-1:])


class GenAI:
    def __init__(self) -> None:
        import onnxruntime_genai

        self.library = onnxruntime_genai

    def load(self, path: Path, threads: int) -> None:
        config = self.library.Config(str(path))
        session = {"session_options": {"intra_op_num_threads": threads}}
        config.overlay(json.dumps({"model": {"decoder": session}}))
        self.model = self.library.Model(config)

    def start(self, room: int) -> None:
        settings = self.library.GeneratorParams(self.model)
        settings.set_search_options(max_length=room + 1)
        self.generator = self.library.Generator(self.model, settings)

    def clear(self) -> None:
        self.generator.rewind_to(0)

    def run(self, tokens: list[int]) -> None:
        self.generator.append_tokens(tokens)

    fill = run


def main() -> None:
    name, path = sys.argv[1:3]
    threads, prompt, new, *depths = map(int, sys.argv[3:])
    peer = GenAI() if name == "genai" else LlamaCpp(flash=name.endswith("flash"))
    tokens = random.Random(1).choices(range(100, 30000), k=max(prompt, max(depths) + new))
    before, start = resident_bytes("VmRSS"), time.perf_counter()
    peer.load(Path(path), threads)
    peer.start(prompt)
    peer.run(tokens[:1])
    result = {"first_token_ms": (time.perf_counter() - start) * 1e3}
    peer.clear()
    start = time.perf_counter()
    peer.run(tokens[:prompt])
    result["prompt_tokens_per_s"] = prompt / (time.perf_counter() - start)
    result["peak_rss_bytes"] = resident_bytes("VmHWM") - before
    for depth in depths:
        peer.start(depth + new)
        peer.fill(tokens[:depth])
        start = time.perf_counter()
        for token in tokens[depth : depth + new]:
            peer.run([token])
        result[f"depth {depth}"] = new / (time.perf_counter() - start)
    print(json.dumps(result))


if __name__ == "__main__":
    main()
