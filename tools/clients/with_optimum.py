"""optimum's ONNX Runtime models."""

import os
import wave
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import torch
from client import SENTENCES, Work, serve
from exported import folder_of
from optimum import onnxruntime as models
from transformers import AutoProcessor, AutoTokenizer


def _load(kind: Any, name: str | Path, threads: int, **more: Any) -> Any:
    torch.set_num_threads(1)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    return kind.from_pretrained(name, session_options=options, **more)


def features(threads: int) -> Work:
    name, file = "Xenova/all-MiniLM-L6-v2", {"subfolder": "onnx", "file_name": "model.onnx"}
    model = _load(models.ORTModelForFeatureExtraction, name, threads, **file)
    tokenizer = AutoTokenizer.from_pretrained(name)
    return lambda: [
        model(**tokenizer(text, return_tensors="pt")).last_hidden_state[0].mean(0).numpy()
        for text in SENTENCES[:32]
    ]


def generation(threads: int) -> Work:
    folder = folder_of("distilbert/distilgpt2")
    model = _load(models.ORTModelForCausalLM, folder, threads, use_io_binding=True)
    tokenizer = AutoTokenizer.from_pretrained(folder)

    def work() -> Any:
        prompt = tokenizer("The lighthouse keeper climbed the stairs and", return_tensors="pt")
        limits = {
            "min_new_tokens": 32,
            "max_new_tokens": 32,
            "pad_token_id": tokenizer.eos_token_id,
        }
        return tokenizer.batch_decode(model.generate(**prompt, **limits, repetition_penalty=1.3))

    return work


def _speech() -> Any:
    """A recording from the test data, at 16 kHz."""
    data = Path(os.environ.get("TENON_TEST_DATA", Path(__file__).parents[3] / "shared"))
    with wave.open(str(data / "wake-words/hey_jarvis.wav")) as file:
        return np.frombuffer(file.readframes(file.getnframes()), np.int16) / np.float32(32768)


def whisper(threads: int) -> Work:
    folder, speech = folder_of("openai/whisper-tiny"), _speech()
    model = _load(models.ORTModelForSpeechSeq2Seq, folder, threads)
    processor = AutoProcessor.from_pretrained(folder)

    def work() -> Any:
        sound = processor(speech, sampling_rate=16000, return_tensors="pt")
        return processor.batch_decode(model.generate(**sound, max_new_tokens=32))

    return work


if __name__ == "__main__":
    serve({"features": features, "generation": generation, "whisper": whisper})
