"""Runs PyPI's pymicro-wakeword, unchanged, on Tenon's libtensorflowlite_c.

Usage: wake_words.py LIBRARY FOLDER

Each WORD.wav in the folder must set off that word's model and no other.
"""

import sys
import wave
from pathlib import Path

from pymicro_wakeword import MicroWakeWord, MicroWakeWordFeatures, Model

CHUNK_BYTES = 320  # 10 ms


def detects(model: Model, library: Path, audio: bytes) -> bool:
    detector = MicroWakeWord.from_builtin(model, libtensorflowlite_c_path=library)
    features = MicroWakeWordFeatures()
    return any(
        detector.process_streaming(frame)
        for start in range(0, len(audio), CHUNK_BYTES)
        for frame in features.process_streaming(audio[start : start + CHUNK_BYTES])
    )


def main() -> int:
    if len(sys.argv) != 3:
        print(__doc__, file=sys.stderr)
        return 2
    library, folder = (Path(argument) for argument in sys.argv[1:])
    results = []
    for path in sorted(folder.glob("*.wav")):
        with wave.open(str(path)) as recording:
            audio = recording.readframes(recording.getnframes())
        heard = [model.value for model in Model if detects(model, library, audio)]
        results.append(heard == [path.stem])
        print(f"{'ok  ' if results[-1] else 'FAIL'} {path.name}: {', '.join(heard) or 'nothing'}")
    print(f"{sum(results)} passed, {results.count(False)} failed")
    return 0 if results and all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
