"""Exports the models that the clients run, once, into the user's cache."""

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


def made_by(name: str, *arguments: str) -> Path:
    """The cache's folder of that name. If it is missing, `python ARGUMENTS FOLDER` makes it."""
    folder = CACHE / name
    if not folder.is_dir():
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            made = Path(scratch, "model")
            subprocess.run([sys.executable, *arguments, made], check=True, stdout=sys.stderr)
            made.rename(folder)
    return folder


def folder_of(name: str) -> Path:
    exporter = "-m", "optimum.exporters.onnx", "--task", TASKS[name], "--model", name
    return made_by(name.partition("/")[2], *exporter)
