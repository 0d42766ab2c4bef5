"""Exports small models with today's exporters and quantizers, checks Tenon's answers against
ONNX Runtime's or LiteRT's, and compares their speed.

The models are kept between runs, until an exporter's packages or scripts change. The exit status
is 1 if Tenon refuses a model that the peer runs, or gives a wrong result.
"""

import argparse
import hashlib
import os
import subprocess
import sys
from pathlib import Path

from export_cases import matches
from suite import ROOT

HERE = Path(__file__).resolve().parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "tenon"
# The packages of each export_NAME.py. They are not pinned, as the newest are the ones to try, and
# each list has its own environment, as they ask for different versions of each other.
PACKAGES = {
    "torch": "torch timm transformers onnx onnxscript onnxruntime",
    "sklearn": "scikit-learn skl2onnx onnxruntime",
    "keras": "tensorflow keras ai-edge-litert",
    "litert": "litert-torch ai-edge-quantizer timm transformers",
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("patterns", nargs="*", help="of models' names, such as 'keras_*' or '*_bert*'")
    add("--only", choices=PACKAGES, action="append", help="an exporter; may repeat")
    add("--upgrade", action="store_true", help="first install the exporters' newest releases")
    add("--python", type=Path, help="export with this Python, and install nothing")
    add("--no-timing", action="store_true", help="only check the answers")
    add("--backend", default="cpu", help="Tenon's backend, such as cpu:isa=avx2")
    add("--build", type=Path, default=ROOT / "build", help="Tenon's build folder")
    return parser.parse_args()


def install(exporter: str, upgrade: bool) -> Path:
    environment = CACHE / f"export-{exporter}"
    python, record = environment / "bin/python", environment / "requirements.txt"
    if upgrade or not record.exists() or record.read_text() != PACKAGES[exporter]:
        print(f"installing {PACKAGES[exporter]}", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", "--clear", environment], check=True)
        subprocess.run(
            [python, "-m", "pip", "install", "-q", *PACKAGES[exporter].split()], check=True
        )
        record.write_text(PACKAGES[exporter])
    return python


def export(exporter: str, python: Path, patterns: list[str]) -> list[Path]:
    """Returns the cases, and the files that say why the others were skipped."""
    script = HERE / f"export_{exporter}.py"
    digest = hashlib.sha256(subprocess.check_output([python, "-m", "pip", "freeze"]))
    for source in (script, HERE / "export_cases.py", HERE / "export_torch_models.py"):
        digest.update(source.read_bytes())
    folder = CACHE / "exported" / f"{exporter}-{digest.hexdigest()[:8]}"
    folder.mkdir(parents=True, exist_ok=True)
    log_path = folder.with_suffix(".log")
    print(f"exporting with {exporter}; the log is {log_path}", file=sys.stderr)
    with log_path.open("w") as log:
        subprocess.run([python, script, folder, *patterns], stdout=log, stderr=log, check=True)
    return [path for path in sorted(folder.glob("[a-z]*")) if matches(path.stem, patterns)]


def main() -> int:
    args = parse_arguments()
    os.environ.update(ORT_DISABLE_TELEMETRY="1", HF_HUB_OFFLINE="1")
    found = []
    for exporter in args.only or PACKAGES:
        try:
            python = args.python or install(exporter, args.upgrade)
            found += export(exporter, python, args.patterns)
        except (subprocess.CalledProcessError, OSError) as error:
            sys.exit(f"cannot export with {exporter}: {error}")
    for path in filter(Path.is_file, found):
        print(f"skipped {path.stem}: {path.read_text().splitlines()[0][:150]}", flush=True)
    cases = list(filter(Path.is_dir, found))
    if not cases:
        sys.exit("no model with such a name could be exported")
    backend = f"--backend={args.backend}"
    status = subprocess.call([args.build / "tenon", "check", "--isolate", backend, *cases])
    if not args.no_timing:
        options = ["--quick", "--peers=litert,onnxruntime", f"--build={args.build}", backend]
        status |= subprocess.call([sys.executable, HERE / "compare.py", *options, *cases])
    return int(status != 0)


if __name__ == "__main__":
    sys.exit(main())
