"""Key presses from a browser's events, with one name for each physical key: its browser `code`."""

import math
import re
import string
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from biochord.errors import InputError
from biochord.io import limits
from biochord.signals import Keystrokes

# Input through a phone's keyboard or another input method, which hides the real keys.
IME = "Process"

_PUNCTUATION: dict[str, tuple[str, *tuple[int, ...]]] = {
    "Semicolon": (";:", 186, 59),
    "Equal": ("=+", 187, 61),
    "Comma": (",<", 188),
    "Minus": ("-_", 189, 173),
    "Period": (".>", 190),
    "Slash": ("/?", 191),
    "Backquote": ("`~", 192),
    "BracketLeft": ("[{", 219),
    "Backslash": ("\\|", 220),
    "BracketRight": ("]}", 221),
    "Quote": ("'\"", 222),
    "Space": (" ", 32),
    "Enter": ("\n\r", 13),
    "Tab": ("\t", 9),
}
_NUMBERED: dict[int, str] = {
    **{8: "Backspace", 16: "ShiftLeft", 17: "ControlLeft", 18: "AltLeft", 20: "CapsLock"},
    **{27: "Escape", 33: "PageUp", 34: "PageDown", 35: "End", 36: "Home", 37: "ArrowLeft"},
    **{38: "ArrowUp", 39: "ArrowRight", 40: "ArrowDown", 45: "Insert", 46: "Delete"},
    **{91: "MetaLeft", 92: "MetaRight", 224: "MetaLeft", 229: IME},
    **{ord(letter): f"Key{letter}" for letter in string.ascii_uppercase},
    **{48 + digit: f"Digit{digit}" for digit in range(10)},
    **{96 + digit: f"Numpad{digit}" for digit in range(10)},
    **{111 + number: f"F{number}" for number in range(1, 13)},
    **{number: code for code, known in _PUNCTUATION.items() for number in known[1:]},
}
_MODIFIERS = {"shift": "Shift", "ctrl": "Control", "control": "Control", "alt": "Alt"}
_MODIFIERS |= dict.fromkeys(("meta", "cmd", "windows"), "Meta")
_NAMED: dict[str, str] = {
    **{code.lower(): code for code in _NUMBERED.values()},
    **{letter: f"Key{letter.upper()}" for letter in string.ascii_lowercase},
    **{sign: f"Digit{n}" for n, shifted in enumerate(")!@#$%^&*(") for sign in (str(n), shifted)},
    **{sign: code for code, known in _PUNCTUATION.items() for sign in known[0]},
    **{"shift": "ShiftLeft", "control": "ControlLeft", "ctrl": "ControlLeft", "alt": "AltLeft"},
    **{"meta": "MetaLeft", "return": "Enter", "bksp": "Backspace", "caps_lock": "CapsLock"},
    **{"spacebar": "Space", "esc": "Escape", "unidentified": IME},
    **{
        spelling.format(name, side.lower(), side[0].lower()): code + side
        for name, code in _MODIFIERS.items()
        for side in ("Left", "Right")
        for spelling in ("{0}{1}", "{0}_{2}", "{1} {0}", "{2}{0}key")
    },
    **{"cmd": "MetaLeft", "alt_gr": "AltRight", "alt gr": "AltRight", "caps lock": "CapsLock"},
    **{way: f"Arrow{way.title()}" for way in ("left", "right", "up", "down")},
}
TIME_UNITS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}

DOWN = ("keydown", "down", "press", "pressed", "keypressed", "wmkeydown", "d", "p")
UP = ("keyup", "up", "release", "released", "keyrelease", "keyreleased", "wmkeyup", "u", "r")
# Events that may name a key, yet are known to be neither its press nor its release. Linux and
# Android log a repeat as 2.
_OTHER_EVENT = re.compile(
    r"keypress$|^2$|input|compos|change|char|typed|repeat|hold|held|paste|copy|cut|focus|blur"
    r"|submit|mouse|pointer|touch|click|move|scroll|wheel|^wmsyskey"
)
KIND_FIELDS = ("type", "event", "eventtype", "action", "state")
KEY_FIELDS = (
    *("code", "keycode", "which", "key", "keyname", "letter", "char", "character"),
    *("name", "vk", "vkcode"),
)
_TIME_FIELDS = ("t", "timestamp", "time", "ts", "timems", "timestampms", "tms", "times", "ms")
# The most seconds that a system waits before a held key repeats.
_REPEAT_DELAY = 1.1


def key_code(key: str | int) -> str:
    """The browser code for a character, a key's name or a numeric `keyCode`, by the US layout.

    Examples:
        >>> key_code("a"), key_code("A"), key_code(65), key_code("!"), key_code(229)
        ('KeyA', 'KeyA', 'KeyA', 'Digit1', 'Process')
    """
    if not isinstance(key, str):
        return _NUMBERED.get(key, f"Code{key}")
    # pynput writes 'a' for a character, '\x01' for it with Control, and <65> for a bare code.
    if numbered := re.fullmatch(r"<(\d{1,8})>", key):
        return key_code(int(numbered[1]))
    if quoted := re.fullmatch(r"""(?i)u?(['"])(?:\\x([01][\da-f])|\\?(.))\1""", key):
        key = quoted[3] or chr(64 + int(quoted[2], 16))
    name = key.lower().removeprefix("key.")
    return _NAMED.get(name, name if len(key) == 1 else key)


class _KeyEvent(NamedTuple):
    time: float
    down: bool
    physical: str
    composed: bool
    repeat: bool | None


def keystrokes_from_events(events: Iterable[Mapping[str, Any]], *, unit: str = "ms") -> Keystrokes:
    """Pair `keydown` and `keyup` events by physical key, with times from the first press.

    A held key counts once, presses may overlap, and a lost release stays NaN. Events such as
    `input` are skipped, but a key with an empty or unknown type is an error. Input through a
    phone's keyboard or another input method has the key "Process".

    Args:
        events: Each has a `type`, a time as `t`, `time` or `timeStamp`, and a `code`, `keyCode`
            or `key`. `repeat` and `isComposing` are used if present.
        unit: Of the times: "ms", as in browsers, or "s", "us" or "ns".

    Examples:
        >>> typed = keystrokes_from_events(
        ...     [
        ...         {"type": "keydown", "code": "KeyA", "t": 1000},
        ...         {"type": "keyup", "code": "KeyA", "t": 1080},
        ...     ]
        ... )
        >>> typed.keys, typed.release.tolist()
        (['KeyA'], [0.08])
    """
    if unit not in TIME_UNITS:
        raise InputError(f"The unit of key times is one of {', '.join(TIME_UNITS)}, got {unit!r}.")
    parsed = (_parse(event, number) for number, event in enumerate(events, 1))
    press: list[float] = []
    release: list[float] = []
    keys: list[str] = []
    held: dict[str, int] = {}
    latest = -math.inf
    for event in sorted(filter(None, parsed), key=lambda event: event.time):
        if not event.down:
            if event.physical in held:
                release[held.pop(event.physical)] = event.time
            continue
        # Only the key that went down last repeats; otherwise its release was lost.
        still_down = held.get(event.physical) == len(press) - 1
        soon = (event.time - latest) * TIME_UNITS[unit] < _REPEAT_DELAY
        latest = event.time
        if not (still_down and soon if event.repeat is None else event.repeat):
            held[event.physical] = len(press)
            press.append(event.time)
            release.append(math.nan)
            keys.append(IME if event.composed else event.physical)
    down, up = (np.subtract([press, release], press[:1] or 0) * TIME_UNITS[unit]).reshape(2, -1)
    return Keystrokes(down, up, keys)


def field_name(name: object) -> str:
    """`Press Time (ms)`, `press_time_ms` and `pressTimeMs` are one name."""
    return "".join(filter(str.isalnum, str(name)[: limits.MAX_LABEL].lower()))


def physical_key(fields: Mapping[str, Any]) -> str | None:
    """The key of an event or a row, from the most telling field that it has."""
    fields = {field_name(name): value for name, value in fields.items()}
    for name in KEY_FIELDS:
        value = fields.get(name)
        if value is None or value in ("", 0) or (name == "code" and value == "Unidentified"):
            continue
        text = str(value).strip().removesuffix(".0") or str(value)
        numbered = text.isdecimal() and (len(text) > 1 or name in ("keycode", "which", "vk"))
        return key_code(int(text) if numbered and len(text) < 9 else text)
    return None


def check_skipped(kind: str, key: str | None, place: str) -> None:
    """Refuse to skip an event that may be a key's press or release, with its type spoilt."""
    if key is None or _OTHER_EVENT.search(kind):
        return
    is_known = len(key) == 1 or key in _NAMED.values() or key.startswith(("Numpad", "Intl"))
    if is_known or (key.isalnum() and not kind):
        raise InputError(f"{place} has a key, but an empty or unknown type. Use keydown or keyup.")


def _parse(event: Mapping[str, Any], number: int) -> _KeyEvent | None:
    # Messages give an event's number and never its content, which may be part of a password.
    if not isinstance(event, Mapping):
        raise InputError(f"Key event {number} must be an object with a type, a time and a code.")
    fields = {field_name(name): value for name, value in event.items()}
    kinds = [field_name(fields[name]) for name in KIND_FIELDS if name in fields]
    if not kinds:
        raise InputError(f"Key event {number} has no type (keydown or keyup).")
    if kinds[0] not in DOWN + UP:
        check_skipped(kinds[0], physical_key(fields), f"Key event {number}")
        return None
    written = next((fields[name] for name in _TIME_FIELDS if name in fields), None)
    try:
        time = float(str(written).replace(",", "."))
    except ValueError:
        time = math.nan
    if not math.isfinite(time):
        raise InputError(f"Key event {number} has no number as its time (t, time or timeStamp).")
    composed = (
        _flag(fields.get("iscomposing"))
        or str(fields.get("keycode")) == "229"
        or str(fields.get("key")).lower() in (IME.lower(), "unidentified")
    )
    physical = physical_key(fields) or (IME if composed else None)
    if physical is None:
        raise InputError(f"Key event {number} names no key (code, keyCode or key).")
    return _KeyEvent(time, kinds[0] in DOWN, physical, composed, _flag(fields.get("repeat")))


def _flag(value: object) -> bool | None:
    return None if value in (None, "") else str(value).strip().lower() in ("true", "1", "wahr")
