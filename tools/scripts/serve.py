"""Serves a folder to this machine, with the headers that let a page have threads.

Usage: serve.py FOLDER PORT
"""

import contextlib
import functools
import sys
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any


def make_server(folder: Path, port: int, isolated: bool) -> ThreadingHTTPServer:
    """One that is not `isolated` is as a public host of packages: any origin may read from it."""

    class Handler(SimpleHTTPRequestHandler):
        def end_headers(self) -> None:
            if isolated:
                self.send_header("Cross-Origin-Opener-Policy", "same-origin")
                self.send_header("Cross-Origin-Embedder-Policy", "require-corp")
            else:
                self.send_header("Access-Control-Allow-Origin", "*")
            super().end_headers()

        def log_message(self, format: str, *args: Any) -> None:
            pass

    return ThreadingHTTPServer(("127.0.0.1", port), functools.partial(Handler, directory=folder))


if __name__ == "__main__":
    try:
        server = make_server(Path(sys.argv[1]), int(sys.argv[2]), isolated=True)
    except (OSError, ValueError, OverflowError) as error:
        sys.exit(f"cannot serve on port {sys.argv[2]}: {error}")
    print(f"Open http://127.0.0.1:{server.server_port}/page/", flush=True)
    with contextlib.suppress(KeyboardInterrupt):
        server.serve_forever()
