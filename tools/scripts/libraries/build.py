"""Builds other projects' libraries for one system, from Debian's source packages.

Usage: build.py CACHE/TARGET NAME...

TARGET is SYSTEM-PROCESSOR, such as windows-x86_64, and `all` is every NAME in recipes.py. CC, AR,
RANLIB and CFLAGS give the compiler. CACHE/TARGET becomes the prefix, with each library's licence
in licenses/, copies of the shared ones in shared/, and libraries.ini, a cross file that lets Meson
find these libraries and no others.
"""

import fcntl
import os
import shutil
import subprocess
import sys
import tempfile
from dataclasses import astuple
from pathlib import Path

from recipes import FOR_TESTS, RECIPES, Recipe

CMAKE_SYSTEMS = {"windows": "Windows", "macos": "Darwin", "wasm": "Generic"}  # or else Linux


def run(*command: str | Path, cwd: Path | None = None) -> str:
    done = subprocess.run(command, cwd=cwd, check=False, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{done.stdout}{done.stderr}{' '.join(map(str, command))} failed")
    return done.stdout


def apt_for_sources(folder: Path) -> list[str]:
    """An apt-get that reads this machine's mirror, and leaves its settings and lists alone."""
    mirrors = run("apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian").split()
    if not mirrors:
        sys.exit("apt knows no mirror of Debian. On Debian, run `apt-get update` first.")
    (folder / "lists/partial").mkdir(parents=True, exist_ok=True)
    (folder / "sources.list").write_text(f"deb-src {mirrors[0]} bookworm main\n")
    apt = ["apt-get", "-qq", f"-oDir::Etc::SourceList={folder}/sources.list"]
    apt += ["-oDir::Etc::SourceParts=-", f"-oDir::State::Lists={folder}/lists"]
    apt += [f"-oDir::Cache={folder}"]
    run(*apt, "update")
    return apt


def fetch(recipes: list[Recipe], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    with open(folder / "lock", "w") as lock:  # other targets share the sources
        fcntl.flock(lock, fcntl.LOCK_EX)
        missing = [recipe for recipe in recipes if not source_of(recipe, folder).is_dir()]
        apt = apt_for_sources(folder / "apt") if missing else []
        for recipe in missing:
            with tempfile.TemporaryDirectory(dir=folder) as scratch:
                run(*apt, "source", "--only-source", recipe.package, cwd=Path(scratch))
                (unpacked,) = (path for path in Path(scratch).iterdir() if path.is_dir())
                if not unpacked.name.startswith(f"{recipe.package}-{recipe.version}"):
                    sys.exit(f"Debian has {unpacked.name}, and recipes.py {recipe.version}")
                unpacked.rename(source_of(recipe, folder))


def source_of(recipe: Recipe, folder: Path) -> Path:
    return folder / f"{recipe.package}-{recipe.version}"


def cmake_settings(recipe: Recipe, prefix: Path) -> list[str]:
    system, _, processor = prefix.name.partition("-")
    flags = f"-Os -fPIC -w -ffunction-sections -fdata-sections {recipe.user_flags}"
    flags += "" if recipe.shared else " -fvisibility=hidden"
    flags += "" if recipe.sources else f" {recipe.flags}"
    settings = {
        "CMAKE_SYSTEM_NAME": CMAKE_SYSTEMS.get(system, "Linux"),
        "CMAKE_SYSTEM_PROCESSOR": processor,
        "CMAKE_C_FLAGS": f"{flags} {os.environ.get('CFLAGS', '')}",
        "CMAKE_CXX_COMPILER_WORKS": "ON",  # libtiff looks for one, and does not use it
        "CMAKE_BUILD_TYPE": "Release",
        "CMAKE_C_FLAGS_RELEASE": "-DNDEBUG",
        "CMAKE_INSTALL_PREFIX": prefix,
        "CMAKE_INSTALL_LIBDIR:PATH": "lib",
        "CMAKE_FIND_ROOT_PATH": prefix,
        "CMAKE_FIND_ROOT_PATH_MODE_INCLUDE": "ONLY",
        "CMAKE_FIND_ROOT_PATH_MODE_LIBRARY": "ONLY",
        "CMAKE_FIND_ROOT_PATH_MODE_PACKAGE": "ONLY",
        "CMAKE_INSTALL_NAME_TOOL": shutil.which("true"),  # zig.sh gives the final name
        "CMAKE_SKIP_RPATH": "ON",
        "CMAKE_PLATFORM_NO_VERSIONED_SONAME": "ON",
        "BUILD_SHARED_LIBS": "ON" if recipe.shared else "OFF",
        "BUILD_TESTING": "OFF",
    }
    settings |= {
        f"CMAKE_{tool}": shutil.which(os.environ[tool])
        for tool in ("AR", "RANLIB")
        if tool in os.environ
    }
    return [f"-D{name}={value}" for name, value in settings.items()]


def matching(globs: str, folder: Path) -> list[str]:
    return sorted(str(file) for glob in globs.split() for file in folder.glob(glob))


def compile_and_install(recipe: Recipe, source: Path, prefix: Path) -> None:
    project, options = source, recipe.options.split()
    if recipe.sources:
        files = matching(recipe.sources, source)
        project = Path(__file__).parent
        options = [f"NAME={recipe.links[2:]}", f"SOURCES={';'.join(files)}", f"INCLUDE={source}"]
        options += [f"FLAGS={recipe.flags.replace(' ', ';').format(source=source)}"]
    with tempfile.TemporaryDirectory() as folder:
        settings = cmake_settings(recipe, prefix) + [f"-D{option}" for option in options]
        run("cmake", "-GNinja", "-S", project, "-B", folder, *settings)
        run("ninja", "-C", folder, "install")
    if not matching(f"lib/lib{recipe.links[2:]}.*", prefix):  # Meson would take this machine's
        sys.exit(f"{recipe.package} left no library in {prefix}/lib")
    headers = prefix / "include" / recipe.header_folder
    headers.mkdir(parents=True, exist_ok=True)
    for header in matching(recipe.headers, source):
        shutil.copy(header, headers)


def describe(recipe: Recipe, source: Path, prefix: Path) -> None:
    """Ours replaces the makers' pkg-config file, which leaves out what a static link needs."""
    needs = [] if recipe.shared else [RECIPES[name].module for name in recipe.needs]
    (prefix / "pkgconfig" / f"{recipe.module}.pc").write_text(
        f"Name: {recipe.package}\nDescription: {recipe.package}\nVersion: {recipe.version}\n"
        f"Requires: {' '.join(needs)}\n"
        f'Cflags: "-I{prefix}/include" {recipe.user_flags}\n'
        f'Libs: "-L{prefix}/lib" {recipe.links}\n'
    )
    if recipe.package in FOR_TESTS:
        return
    version = run("dpkg-parsechangelog", "--show-field", "Version", cwd=source).strip()
    notice = f"Built from Debian's source package {recipe.package} {version}.\n\n"
    notice += (source / "debian/copyright").read_text()
    for common in sorted(Path("/usr/share/common-licenses").iterdir()):
        if not common.is_symlink() and f"common-licenses/{common.name}" in notice:
            notice += f"\n\n{common}:\n\n{common.read_text()}"
    (prefix / "licenses" / f"{recipe.package}.txt").write_text(notice)


def with_needs(names: list[str]) -> list[str]:
    """Each after those that it needs."""
    ordered = []
    for name in names:
        ordered += [*with_needs(list(RECIPES[name].needs)), name]
    return list(dict.fromkeys(ordered))


def main() -> None:
    prefix, names = Path(sys.argv[1]).resolve(), sys.argv[2:]
    sources = prefix.parent / "sources"
    if names == ["all"]:
        names = [name for name in RECIPES if name not in FOR_TESTS]
    names = with_needs(names)
    for folder in "pkgconfig", "licenses", "shared", "built":
        (prefix / folder).mkdir(parents=True, exist_ok=True)
    (prefix / "libraries.ini").write_text(
        f"[properties]\npkg_config_libdir = ['{prefix}/pkgconfig']\n"
    )
    os.environ["PKG_CONFIG_LIBDIR"] = str(prefix / "pkgconfig")
    fetch([RECIPES[name] for name in names], sources)
    for name in names:
        recipe, stamp = RECIPES[name], prefix / "built" / name
        settings = " ".join(str(value) for value in astuple(recipe) if value)
        if not stamp.exists() or stamp.read_text() != settings:
            print(f"Building {recipe.package} {recipe.version} for {prefix.name}", flush=True)
            compile_and_install(recipe, source_of(recipe, sources), prefix)
            describe(recipe, source_of(recipe, sources), prefix)
            stamp.write_text(settings)
    for library in matching("bin/*.dll lib/*.so lib/*.dylib", prefix):
        if Path(library).stem.removeprefix("lib") not in FOR_TESTS:
            shutil.copy2(library, prefix / "shared")


if __name__ == "__main__":
    main()
