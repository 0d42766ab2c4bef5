"""Generates text with language models. `python -m tenon.text NAME` chats with one."""

import argparse
import os
import secrets
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self, TypedDict, Unpack

import numpy as np

from tenon import _chat, _core
from tenon._arrays import Array
from tenon._errors import ArgumentError, CancelledError, Error, FileError, NotFoundError
from tenon._model import count_argument
from tenon._source import StrPath
from tenon._specs import Handle

_FINISHES = (None, "end_token", "stop_text", "max_tokens", "context")


class Sampling(TypedDict, total=False):
    max_tokens: int | None
    temperature: float
    top_k: int
    top_p: float
    min_p: float
    repetition_penalty: float
    seed: int | None
    stop: str | Sequence[str]
    ignore_end: bool


def _sampling_fields(options: Sampling) -> tuple[Any, ...]:
    for unknown in options.keys() - Sampling.__optional_keys__:
        raise TypeError(f"there is no option {unknown!r}")
    most, seed, stop = options.get("max_tokens"), options.get("seed"), options.get("stop", ())
    if most == 0:
        raise ArgumentError("max_tokens cannot be 0; None sets no limit")
    return (
        count_argument("max_tokens", most or 0, bits=31),
        options.get("repetition_penalty", 1),
        options.get("temperature", 0.8),
        count_argument("top_k", options.get("top_k", 40), bits=31),
        options.get("top_p", 0.95),
        options.get("min_p", 0.05),
        secrets.randbits(64) if seed is None else count_argument("seed", seed, bits=64),
        (stop,) if isinstance(stop, str) else tuple(stop),
        options.get("ignore_end", False),
    )


def _encode(handle: Handle, text: str, begin: bool) -> list[int]:
    return memoryview(_core.encode(handle, text, begin)).cast("i").tolist()


class Tokenizer:
    """A tokenizer.json, without a model."""

    def __init__(self, path: StrPath) -> None:
        self._handle = _core.tokenizer_load(os.fsencode(path))

    def encode(self, text: str, *, begin: bool = True) -> list[int]:
        """With `begin`, a beginning token comes first if the file asks for one."""
        return _encode(self._handle, text, begin)


class Generation:
    """Iterates over pieces of text as they are generated, and keeps what has come so far."""

    def __init__(self, step: Callable[[], tuple[int, str, int, int]]) -> None:
        self._step = step
        self.text = ""
        self.tokens: list[int] = []
        self.finish: str | None = None  # "end_token", "stop_text", "max_tokens" or "context"
        self.reused = 0  # how many of the prompt's tokens were in the cache already

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> str:
        while not self.finish:
            token, piece, finish, self.reused = self._step()
            self.finish = _FINISHES[finish]
            self.text += piece
            if token >= 0:
                self.tokens.append(token)
            if piece:
                return piece
        raise StopIteration

    def read(self) -> str:
        """Generates the rest, and returns the whole text."""
        for _ in self:
            pass
        return self.text


class Generator:
    """A language model with its tokenizer and its cache. A new prompt ends the generation before
    it, so give each thread a generator of its own."""

    def __init__(
        self,
        path: StrPath,
        *,
        quantize: str | None = None,
        context: int | None = None,
        cache: str | None = None,
        backend: str = "cpu",
        threads: int = 0,
        mmap: bool = False,
    ) -> None:
        counts = count_argument("threads", threads), count_argument("context", context or 0)
        opened = _core.generator_open(os.fsencode(path), backend, *counts, quantize, cache, mmap)
        self._handle, self.vocabulary, self.context, self.chat_template, beginning, end = opened
        self._special_tokens = {"bos_token": beginning or "", "eos_token": end or ""}
        self._lock = threading.Lock()
        self._prompts = 0

    def encode(self, text: str, *, begin: bool = True) -> list[int]:
        """With `begin`, a beginning token comes first if the model's files ask for one."""
        return _encode(self._handle, text, begin)

    def _start(
        self, prompt: str | Sequence[int], wants_logits: bool, options: Sampling
    ) -> tuple[int, bytearray]:
        ids = self.encode(prompt) if isinstance(prompt, str) else prompt
        packed = np.array([count_argument("a token", id, bits=31) for id in ids], np.int32)
        fields = _sampling_fields(options)
        with self._lock:
            self._prompts += 1
            logits = _core.generator_start(self._handle, packed.tobytes(), wants_logits, fields)
            return self._prompts, logits

    def generate(self, prompt: str | Sequence[int], **options: Unpack[Sampling]) -> Generation:
        """Continues a text, which is taken as it is, or a list of token ids."""
        number, _ = self._start(prompt, False, options)

        def step() -> tuple[int, str, int, int]:
            with self._lock:
                if number != self._prompts:
                    raise CancelledError("a later prompt has ended this generation")
                return _core.generator_next(self._handle)

        return Generation(step)

    def logits(self, prompt: str | Sequence[int]) -> Array:
        """As float32, positions by vocabulary."""
        _, logits = self._start(prompt, True, {})
        return np.frombuffer(logits, np.float32).reshape(-1, self.vocabulary)

    def render(self, messages: Sequence[Mapping[str, Any]], **variables: Any) -> str:
        """The prompt for the assistant's next turn, by `chat_template`, which gets `variables`."""
        if not self.chat_template:
            raise NotFoundError("the model has no chat template; set chat_template to one")
        usual = {"add_generation_prompt": True, "tools": None, "documents": None}
        given = self._special_tokens | usual | variables
        return _chat.render(self.chat_template, messages=list(messages), **given)

    def chat(
        self, messages: Sequence[Mapping[str, Any]], **options: Unpack[Sampling]
    ) -> Generation:
        """The reply to messages such as {"role": "user", "content": "Hello"}."""
        return self.generate(self.encode(self.render(messages), begin=False), **options)


def locate(name: StrPath) -> Path:
    """A path as it is. Otherwise fetches OWNER/MODEL, or OWNER/MODEL/FILE.gguf, from the hub."""
    if os.path.exists(name):
        return Path(name)
    parts = os.fspath(name).split("/")
    is_file = len(parts) > 2 and parts[-1].endswith(".gguf")
    if not (is_file or len(parts) == 2) or not all(part.strip(".") for part in parts):
        raise FileError(f"{name}: there is no such file or folder")
    try:
        from huggingface_hub import snapshot_download
    except ImportError as error:
        raise FileError(f"{name} is not here, and fetching it needs huggingface_hub") from error
    file = "/".join(parts[2:])
    whole = ["*.json", "*.jinja", "model*.safetensors", "model.onnx*"]
    try:
        folder = snapshot_download(
            "/".join(parts[:2]),
            allow_patterns=[file.replace("-00001-of-", "-*-of-")] if is_file else whole,
            ignore_patterns=[] if is_file else ["*/*"],
        )
    except Exception as error:  # the hub's failures have no common class
        raise FileError(f"{name} is not here, and could not be fetched: {error}") from error
    return Path(folder, file)


def _main() -> int:
    parser = argparse.ArgumentParser("python -m tenon.text", description="Chats with a model.")
    parser.add_argument("name", help="a .gguf file, a folder, or OWNER/MODEL on Hugging Face")
    parser.add_argument("--system", metavar="TEXT", help="the system message")
    parser.add_argument("--quantize", choices=["q8_0", "q4_0"], help="round weights as they load")
    parser.add_argument("--context", type=int, metavar="N", help="the tokens that the cache holds")
    parser.add_argument("--threads", type=int, default=0, metavar="N")
    parser.add_argument("--max-tokens", type=int, metavar="N", help="in each reply")
    parser.add_argument("--temperature", type=float, default=0.8, metavar="T")
    parser.add_argument("--seed", type=int, metavar="N")
    args = parser.parse_args()
    sampling = Sampling(max_tokens=args.max_tokens, temperature=args.temperature, seed=args.seed)
    try:
        model = Generator(
            locate(args.name), quantize=args.quantize, context=args.context, threads=args.threads
        )
        _chat.converse(lambda messages: model.chat(messages, **sampling), args.system)
    except Error as error:
        print(f"tenon: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(_main())
