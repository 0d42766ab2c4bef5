"""Exports the models that optimum's clients run, once, into the user's cache."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "tenon/models")
TASKS = {
    "distilbert/distilgpt2": "text-generation-with-past",
    "openai/whisper-tiny": "automatic-speech-recognition-with-past",
}


def folder_of(name: str) -> Path:
    folder = CACHE / name.partition("/")[2]
    if not folder.is_dir():
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            made = Path(scratch, "model")
            command = [sys.executable, "-m", "optimum.exporters.onnx", "--task", TASKS[name]]
            subprocess.run([*command, "--model", name, made], check=True, stdout=sys.stderr)
            made.rename(folder)
    return folder
