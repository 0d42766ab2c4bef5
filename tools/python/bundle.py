"""Gathers the wheel's programs and the libraries that they need into one movable folder.

Usage: bundle.py PATCHELF BUNDLED FOLDER FILE...

BUNDLED is the Meson option: a prefix that has all of those libraries, or else empty for this
machine's own.
"""

import re
import shutil
import subprocess
import sys
from pathlib import Path

# The C library's parts, and the OpenCL loader, which has to match the machine's drivers.
FROM_THE_SYSTEM = re.compile(r"(ld-linux.*|lib(c|m|dl|rt|pthread|gcc_s|OpenCL))\.so")


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def needed_libraries(file: Path) -> dict[str, Path]:
    """By the name that each is loaded under, indirect ones included."""
    needed = {}
    for name, path in re.findall(r"(?m)^\s*(\S+) => (.*?)(?: \(0x\w+\))?$", output_of("ldd", file)):
        if not FROM_THE_SYSTEM.match(Path(name).name):
            needed[name] = Path(path).resolve(strict=True)
    return needed


def copy_notice(library: Path, folder: Path) -> None:
    """Keeps a library's copyright notice with it, where Debian's package database has one."""
    if shutil.which("dpkg-query"):
        query = ["dpkg-query", "--search", f"*/{library.name}"]
        package = subprocess.run(
            query, check=False, capture_output=True, text=True
        ).stdout.partition(":")[0]
        notice = Path("/usr/share/doc", package, "copyright")
        if package and notice.is_file():
            shutil.copyfile(notice, folder / f"{package}.copyright")


def main() -> None:
    patchelf, bundled, *paths = sys.argv[1:]
    folder, *files = map(Path, paths)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    if bundled:
        libraries = {path.name: path for path in Path(bundled, "shared").iterdir()}
        shutil.copytree(Path(bundled, "licenses"), folder / "licenses")
    else:
        libraries = {name: path for file in files for name, path in needed_libraries(file).items()}
        for path in libraries.values():
            copy_notice(path, folder)
    for file in files:
        is_library = ".so" in file.suffixes
        soname = output_of(patchelf, "--print-soname", file).strip() if is_library else ""
        libraries[soname or file.name] = file
    for name, path in libraries.items():
        shutil.copy(path, folder / name)
        output_of(patchelf, "--set-rpath", "$ORIGIN", folder / name)


if __name__ == "__main__":
    main()
