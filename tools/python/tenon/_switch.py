"""Switches a program from another runtime's packages to Tenon's stand-ins.

The packages that bear the other runtime's names lie in an archive that is not on Python's path, so
they shadow nothing until it is put there. Child processes get it through PYTHONPATH.
"""

import importlib.machinery
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from tenon._errors import Error


def install(stand_in: str, packages: Sequence[str]) -> None:
    archive = str(Path(__file__).absolute().with_name(f"_{stand_in}_packages.zip"))
    for name in packages:
        module = sys.modules.get(name)
        if module and not str(getattr(module, "__file__", "")).startswith(archive):
            raise Error(f"{name} is already imported; call tenon.{stand_in}.install() before that")
    sys.path[:] = [archive, *(entry for entry in sys.path if entry != archive)]
    inherited = os.environ["PYTHONPATH"].split(os.pathsep) if os.environ.get("PYTHONPATH") else []
    entries = [archive, *(entry for entry in inherited if entry != archive)]
    os.environ["PYTHONPATH"] = os.pathsep.join(entries)


def real_folders(package: str) -> list[str]:
    """Where the real package lies, if it is installed. It is not imported."""
    elsewhere = [entry for entry in sys.path if not str(entry).endswith("_packages.zip")]
    spec = importlib.machinery.PathFinder.find_spec(package, elsewhere)
    return list(spec.submodule_search_locations or ()) if spec else []


def main(module: str, switch: Callable[[], None]) -> None:
    """Becomes the Python that the arguments ask for, so that they mean all that they usually do."""
    arguments = sys.argv[1:]
    if arguments[:1] in ([], ["-h"], ["--help"]):
        usage = f"Usage: python -m {module} (SCRIPT | -m MODULE | -c CODE) [ARGUMENT...]"
        print(usage, file=sys.stdout if arguments else sys.stderr)
        sys.exit(0 if arguments else 2)
    if sys.flags.ignore_environment:
        sys.exit(f"{module}: -E and -I would hide Tenon from the program; call {module}.install()")
    switch()
    *flags, last = sys.orig_argv[1 : -len(arguments)]
    flags = flags if last != module else [*flags[:-1], flags[-1].removesuffix("m")]  # as in -um
    os.execv(sys.executable, [sys.executable, *(f for f in flags if f != "-"), *arguments])
