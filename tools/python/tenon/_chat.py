"""Chat templates, and a conversation at the terminal."""

import contextlib
import json
import re
import sys
from collections.abc import Callable, Iterable
from datetime import datetime
from typing import Any, NoReturn

from tenon._errors import ArgumentError, UnsupportedError

Messages = list[dict[str, str]]

_DRIVES_A_TERMINAL = re.compile("[\0-\x08\x0e-\x1f\x7f-\x9f]")
# Marks the assistant's part for training, and renders as its contents.
_GENERATION_TAG = re.compile(r"(\{%[-+]?\s*)(end)?generation(?=\s*[-+]?%\})")


def _refuse(message: str) -> NoReturn:
    raise ValueError(message)


def _to_json(value: Any, ensure_ascii: bool = False, **layout: Any) -> str:
    """Unlike Jinja's own, this escapes no HTML."""
    return json.dumps(value, ensure_ascii=ensure_ascii, **layout)


def render(template: str, **variables: Any) -> str:
    """A template comes with its model, so it runs in a sandbox, with what transformers gives it."""
    try:
        from jinja2.sandbox import ImmutableSandboxedEnvironment
    except ImportError as error:
        raise UnsupportedError("chat needs Jinja2; run: pip install jinja2") from error
    sandbox = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
    )
    sandbox.filters["tojson"] = _to_json
    sandbox.globals.update(raise_exception=_refuse, strftime_now=datetime.now().strftime)
    template = _GENERATION_TAG.sub(
        lambda tag: tag[1] + ("endif" if tag[2] else "if true"), template
    )
    try:
        return str(sandbox.from_string(template).render(variables))
    except Exception as error:  # a template can raise anything
        raise ArgumentError(f"the chat template failed: {error}") from error


def _questions() -> Iterable[str]:
    if not sys.stdin.isatty():
        yield from (line.rstrip("\r\n") for line in sys.stdin)
        return
    with contextlib.suppress(EOFError):
        while True:
            yield input("> ")


def converse(reply: Callable[[Messages], Iterable[str]], system: str | None) -> None:
    """Each line of the standard input is a turn. Ctrl-C cuts a reply short."""
    messages = [{"role": "system", "content": system}] if system else []
    for question in filter(str.strip, _questions()):
        messages.append({"role": "user", "content": question})
        answer = ""
        with contextlib.suppress(KeyboardInterrupt):
            for piece in reply(messages):
                answer += piece
                shown = _DRIVES_A_TERMINAL.sub("?", piece) if sys.stdout.isatty() else piece
                print(shown, end="", flush=True)
        print(flush=True)
        messages.append({"role": "assistant", "content": answer})
