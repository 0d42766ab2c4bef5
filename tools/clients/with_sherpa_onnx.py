"""sherpa-onnx, whose native module links a libonnxruntime.so of its own."""

import os
import wave
from pathlib import Path
from typing import Any

import numpy as np
import sherpa_onnx
from client import Work, serve
from exported import made_by

FOLDER = Path(__file__).resolve().parent
DATA = Path(os.environ.get("TENON_TEST_DATA", FOLDER.parents[2] / "shared"))
RATE, VOICE_RATE = 16000, 22050
PHONEMES = "ɐ smˈɔːl mˈɑːdəl ɹˈiːdz ˈiːtʃ lˈaɪn ʌvðə tˈɛkst, ænd tˈɛlz ˌʌs wˌʌt ɪt mˈiːnz."  # noqa: RUF001


def _model_folder(name: str) -> Path:
    return made_by(f"sherpa-{name}", str(FOLDER / "sherpa_models.py"), name)


def _recordings() -> Any:
    """The test data's recordings, each followed by a second of silence."""
    parts = []
    for path in sorted(DATA.glob("wake-words/*.wav")):
        with wave.open(str(path)) as file:
            parts += [np.frombuffer(file.readframes(file.getnframes()), "<i2"), np.zeros(RATE)]
    if not parts:
        raise SystemExit(f"no recordings in {DATA}; set TENON_TEST_DATA")
    return (np.concatenate(parts) / 2**15).astype(np.float32)


def voice_activity(threads: int) -> Work:
    samples = np.tile(_recordings(), 4)
    config = sherpa_onnx.VadModelConfig(sample_rate=RATE, num_threads=threads)
    config.silero_vad.model = str(DATA / "models/onnx/silero_vad/model.onnx")
    detector = sherpa_onnx.VoiceActivityDetector(config, buffer_size_in_seconds=60)

    def work() -> list[tuple[int, int]]:
        detector.reset()
        for start in range(0, len(samples), config.silero_vad.window_size):
            detector.accept_waveform(samples[start : start + config.silero_vad.window_size])
        detector.flush()
        segments = []
        while not detector.empty():
            segments.append((detector.front.start, len(detector.front.samples)))
            detector.pop()
        return segments

    return work


def speech(threads: int) -> Work:
    """With no noise, as the two runtimes draw other random numbers."""
    folder = _model_folder("piper")
    voice = sherpa_onnx.OfflineTtsVitsModelConfig(
        model=str(folder / "model.onnx"),
        tokens=str(folder / "tokens.txt"),
        noise_scale=0,
        noise_scale_w=0,
    )
    model = sherpa_onnx.OfflineTtsModelConfig(vits=voice, num_threads=threads)
    speaker = sherpa_onnx.OfflineTts(sherpa_onnx.OfflineTtsConfig(model))
    request = sherpa_onnx.GenerationConfig()
    request.phoneme_codepoints = [list(map(ord, PHONEMES))]
    request.silence_scale = 1  # shortening the pauses would hang on a threshold
    return lambda: speaker.generate(PHONEMES, request).samples


def whisper(threads: int) -> Work:
    """It reads what the Piper voice says."""
    folder, samples = _model_folder("whisper"), speech(threads)()
    files = (str(folder / name) for name in ("encoder.onnx", "decoder.onnx", "tokens.txt"))
    recognizer = sherpa_onnx.OfflineRecognizer.from_whisper(*files, num_threads=threads)

    def work() -> list[str]:
        stream = recognizer.create_stream()
        stream.accept_waveform(VOICE_RATE, samples)
        recognizer.decode_stream(stream)
        return list(stream.result.text.split())

    return work


if __name__ == "__main__":
    serve({"voice_activity": voice_activity, "speech": speech, "whisper": whisper})
