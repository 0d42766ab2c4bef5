"""Fetches and exports the large ONNX models into a cache folder, each as NAME/model.onnx."""

import os
import shutil
import wave
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from cases import ROOT, Array, Feed
from huggingface_hub import hf_hub_download

MINILM = "Xenova/all-MiniLM-L6-v2"
RESNET = "timm/resnet50.a1_in1k"
GPT = "distilbert/distilgpt2"
WHISPER = "openai/whisper-tiny"
VOICES = "rhasspy/piper-voices"
VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
OPSET = 17


def cache_folder() -> Path:
    return Path(os.environ.get("TENON_MODEL_CACHE", Path.home() / ".cache/tenon/models"))


def sample_files(name: str, *suffixes: str) -> list[Path]:
    folder = Path(os.environ.get("TENON_TEST_DATA", ROOT.parent / "shared")) / name
    paths = sorted(p for p in folder.glob("*") if p.suffix in suffixes)
    if not paths:
        raise SystemExit(f"no samples in {folder}; set TENON_TEST_DATA")
    return paths


def recordings() -> list[Array]:
    """The test data's wake words, at 16 kHz."""
    found = []
    for path in sample_files("wake-words", ".wav"):
        with wave.open(str(path)) as sound:
            found.append(np.frombuffer(sound.readframes(sound.getnframes()), "<i2") / 32768)
    return found


def photographs() -> list[Array]:
    """The test data's images, as ResNet-50 takes them."""
    from PIL import Image

    paths = sample_files("images", ".bmp", ".jpg", ".png")
    pixels = np.stack([np.asarray(Image.open(p).convert("RGB").resize((224, 224))) for p in paths])
    scaled = (pixels / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    return [np.ascontiguousarray(x.transpose(2, 0, 1)[None], np.float32) for x in scaled]


def downloader(repository: str, file: str) -> Callable[[Path], None]:
    def download(path: Path) -> None:
        shutil.copyfile(hf_hub_download(repository, file), path)

    return download


def export_resnet(path: Path) -> None:
    import timm
    import torch

    torch.onnx.export(
        timm.create_model(f"hf_hub:{RESNET}", pretrained=True).eval(),
        (torch.zeros(1, 3, 224, 224),),
        str(path),
        input_names=["input"],
        output_names=["logits"],
        opset_version=OPSET,
        dynamo=False,
    )


def quantize_resnet(path: Path) -> None:
    from onnxruntime import quantization

    class Calibration:
        def __init__(self) -> None:
            self.feeds = iter([{"input": x} for x in photographs()])

        def get_next(self) -> Feed | None:
            return next(self.feeds, None)

    quantization.quantize_static(
        model_path("resnet50"),
        path,
        Calibration(),
        quant_format=quantization.QuantFormat.QDQ,
        per_channel=True,
        activation_type=quantization.QuantType.QUInt8,
        weight_type=quantization.QuantType.QInt8,
    )


def dynamic_quantizer(name: str) -> Callable[[Path], None]:
    def quantize(path: Path) -> None:
        from onnxruntime import quantization

        quantization.quantize_dynamic(model_path(name), path)

    return quantize


def export_whisper_encoder(path: Path) -> None:
    import torch
    from transformers import WhisperModel

    torch.onnx.export(
        WhisperModel.from_pretrained(WHISPER).encoder.eval(),
        (torch.zeros(1, 80, 3000),),
        str(path),
        input_names=["features"],
        output_names=["states"],
        opset_version=OPSET,
        dynamo=False,
    )


def export_gpt(path: Path) -> None:
    """Takes tokens, their positions and each layer's keys and values; gives logits and the cache."""
    import torch
    from transformers import AutoModelForCausalLM, DynamicCache

    network = AutoModelForCausalLM.from_pretrained(GPT, attn_implementation="eager").eval()
    config = network.config

    def step(tokens: Any, positions: Any, *past: Any) -> tuple[Any, ...]:
        cache = DynamicCache()
        for layer in range(config.n_layer):
            cache.update(past[2 * layer], past[2 * layer + 1], layer)
        hidden = torch.arange(past[0].shape[2] + tokens.shape[1]) > positions[:, None, :, None]
        mask = hidden.float() * torch.finfo(torch.float32).min
        result = network(tokens, position_ids=positions, past_key_values=cache, attention_mask=mask)
        return result.logits, *(x for layer in cache.layers for x in (layer.keys, layer.values))

    wrapper = torch.nn.ModuleList([network]).eval()
    wrapper.forward = step
    parts = [f"{layer}_{kind}" for layer in range(config.n_layer) for kind in ("key", "value")]
    past = [torch.zeros(1, config.n_head, 2, config.n_embd // config.n_head) for _ in parts]
    axes = {name: {1: "new"} for name in ("tokens", "positions", "logits")}
    axes |= {f"{when}_{part}": {2: when} for when in ("past", "present") for part in parts}
    torch.onnx.export(
        wrapper,
        (torch.tensor([[1, 2, 3]]), torch.tensor([[2, 3, 4]]), *past),
        str(path),
        input_names=["tokens", "positions", *(f"past_{part}" for part in parts)],
        output_names=["logits", *(f"present_{part}" for part in parts)],
        dynamic_axes=axes,
        opset_version=OPSET,
        dynamo=False,
    )


MAKERS: dict[str, Callable[[Path], None]] = {
    "minilm": downloader(MINILM, "onnx/model.onnx"),
    "minilm_int8": downloader(MINILM, "onnx/model_quantized.onnx"),
    "minilm_dynamic": dynamic_quantizer("minilm"),
    "whisper_encoder": export_whisper_encoder,
    "whisper_encoder_dynamic": dynamic_quantizer("whisper_encoder"),
    "resnet50": export_resnet,
    "resnet50_int8": quantize_resnet,
    "distilgpt2": export_gpt,
    "piper": downloader(VOICES, VOICE),
}


def model_path(name: str) -> Path:
    """Makes the model unless the cache has it."""
    path = cache_folder() / name / "model.onnx"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_name("partial.onnx")
        MAKERS[name](partial)
        partial.rename(path)
    return path
