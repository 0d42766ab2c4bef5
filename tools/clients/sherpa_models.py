"""Writes a Piper voice or Whisper as sherpa-onnx reads it: `sherpa_models.py NAME FOLDER`."""

import base64
import json
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import onnx
from huggingface_hub import hf_hub_download

VOICES = "rhasspy/piper-voices"
VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
WHISPER = "openai/whisper-tiny"


def _describe(source: Path | str, path: Path, facts: Mapping[str, object]) -> None:
    model = onnx.load(source)
    onnx.helper.set_model_props(model, {key: str(value) for key, value in facts.items()})
    onnx.save(model, path)


def _write_tokens(folder: Path, tokens: Mapping[str, int]) -> None:
    lines = (f"{token} {number}\n" for token, number in tokens.items())
    (folder / "tokens.txt").write_text("".join(lines), encoding="utf-8")


def piper(folder: Path) -> None:
    settings = json.loads(Path(hf_hub_download(VOICES, VOICE + ".json")).read_bytes())
    facts = {
        "model_type": "vits",
        "comment": "piper",
        "language": "English",
        "voice": settings["espeak"]["voice"],
        "has_espeak": 1,
        "n_speakers": settings["num_speakers"],
        "sample_rate": settings["audio"]["sample_rate"],
    }
    _describe(hf_hub_download(VOICES, VOICE), folder / "model.onnx", facts)
    _write_tokens(folder, {sound: ids[0] for sound, ids in settings["phoneme_id_map"].items()})


def _attend(attention: Any, x: Any, keys: Any, values: Any, mask: Any = None) -> Any:
    def heads(rows: Any) -> Any:
        return rows.reshape(rows.shape[0], rows.shape[1], attention.num_heads, -1).transpose(1, 2)

    scores = heads(attention.q_proj(x) * attention.scaling) @ heads(keys).transpose(2, 3)
    weights = (scores if mask is None else scores + mask).softmax(-1)
    return attention.out_proj((weights @ heads(values)).transpose(1, 2).flatten(2))


def _feed_forward(layer: Any, x: Any) -> Any:
    return x + layer.fc2(layer.activation_fn(layer.fc1(layer.final_layer_norm(x))))


def _export_whisper(network: Any, folder: Path) -> None:
    """The decoder keeps caches of a fixed size, and is told how much of them is filled."""
    import torch

    encoder, decoder, config = network.encoder, network.decoder, network.config
    context = config.max_target_positions
    future = torch.full((context, context), -torch.inf).triu(1)

    def encode(mel: Any) -> tuple[Any, Any]:
        gelu = torch.nn.functional.gelu
        x = gelu(encoder.conv2(gelu(encoder.conv1(mel)))).transpose(1, 2)
        x = x + encoder.embed_positions.weight[: x.shape[1]]
        for layer in encoder.layers:
            own, y = layer.self_attn, layer.self_attn_layer_norm(x)
            x = _feed_forward(layer, x + _attend(own, y, own.k_proj(y), own.v_proj(y)))
        x, cross = encoder.layer_norm(x), [layer.encoder_attn for layer in decoder.layers]
        return torch.stack([a.k_proj(x) for a in cross]), torch.stack([a.v_proj(x) for a in cross])

    def decode(tokens: Any, keys: Any, values: Any, cross_k: Any, cross_v: Any, at: Any) -> Any:
        start, end = at[0], at[0] + tokens.shape[1]
        x = decoder.embed_tokens(tokens) + decoder.embed_positions.weight[start:end]
        for i, layer in enumerate(decoder.layers):
            own, y = layer.self_attn, layer.self_attn_layer_norm(x)
            keys[i, :, start:end], values[i, :, start:end] = own.k_proj(y), own.v_proj(y)
            x = x + _attend(own, y, keys[i, :, :end], values[i, :, :end], future[start:end, :end])
            y = layer.encoder_attn_layer_norm(x)
            x = _feed_forward(layer, x + _attend(layer.encoder_attn, y, cross_k[i], cross_v[i]))
        scores = decoder.embed_tokens.weight @ decoder.layer_norm(x).transpose(1, 2)
        return scores.transpose(1, 2), keys, values

    def export(step: Any, inputs: dict[str, Any], outputs: list[str], axes: Any, name: str) -> None:
        wrapper = torch.nn.ModuleList([network]).eval()
        wrapper.forward = step
        torch.onnx.export(
            wrapper,
            tuple(inputs.values()),
            str(folder / name),
            input_names=list(inputs),
            output_names=outputs,
            dynamic_axes=axes,
            opset_version=13,
            dynamo=False,
        )

    def cache(length: int) -> Any:
        return torch.zeros(config.decoder_layers, 1, length, config.d_model)

    cross = {"cross_k": cache(4), "cross_v": cache(4)}
    cross_axes = {name: {1: "batch", 2: "positions"} for name in cross}
    mel = {"mel": torch.zeros(1, config.num_mel_bins, 8)}
    export(
        encode, mel, list(cross), {"mel": {0: "batch", 2: "frames"}} | cross_axes, "encoder.onnx"
    )
    inputs = {"tokens": torch.tensor([[1, 2, 3]]), "keys": cache(context), "values": cache(context)}
    axes = {"tokens": {0: "batch", 1: "new"}, "keys": {1: "batch"}, "values": {1: "batch"}}
    inputs |= cross | {"offset": torch.tensor([0])}
    export(decode, inputs, ["logits", "new_keys", "new_values"], axes | cross_axes, "decoder.onnx")


def whisper(folder: Path) -> None:
    from transformers import WhisperModel, WhisperTokenizer
    from transformers.convert_slow_tokenizer import bytes_to_unicode

    network = WhisperModel.from_pretrained(WHISPER).eval().requires_grad_(False)
    _export_whisper(network, folder)
    config, vocabulary = network.config, WhisperTokenizer.from_pretrained(WHISPER).get_vocab()
    special = {name[2:-2]: number for name, number in vocabulary.items() if name.startswith("<|")}
    facts = {
        "model_type": "whisper-tiny",
        "n_mels": config.num_mel_bins,
        "n_text_layer": config.decoder_layers,
        "n_text_ctx": config.max_target_positions,
        "n_text_state": config.d_model,
        "n_vocab": config.vocab_size,
        "sot": special["startoftranscript"],
        "eot": special["endoftext"],
        "blank_id": vocabulary["Ġ"],
        "translate": special["translate"],
        "transcribe": special["transcribe"],
        "no_timestamps": special["notimestamps"],
        "no_speech": special["nocaptions"],
        "is_multilingual": 1,
        "sot_sequence": ",".join(
            str(special[s]) for s in ("startoftranscript", "en", "transcribe")
        ),
        "all_language_tokens": special["en"],
        "all_language_codes": "en",
    }
    _describe(folder / "encoder.onnx", folder / "encoder.onnx", facts)
    byte_of = {letter: byte for byte, letter in bytes_to_unicode().items()}
    words = {word: number for word, number in vocabulary.items() if 0 <= number < facts["eot"]}
    encoded = {base64.b64encode(bytes(map(byte_of.__getitem__, w))): n for w, n in words.items()}
    _write_tokens(folder, {word.decode(): number for word, number in encoded.items() if word})


if __name__ == "__main__":
    Path(sys.argv[2]).mkdir()
    {"piper": piper, "whisper": whisper}[sys.argv[1]](Path(sys.argv[2]))
