"""Undoes the encodings that servers undo. Text has one character per byte, as in Latin-1, until escapes add others."""

import binascii
import html
import re

from zeekml.features.injection.rules import verbose

_PERCENT = verbose(r"%u([0-9a-fA-F]{4})")
_LONE_PERCENT = verbose(r"%(?![0-9a-fA-F]{2})")
_BACKSLASH = verbose(r"\\u([0-9a-fA-F]{4}) | \\x([0-9a-fA-F]{2})")
_JSON_ESCAPE = verbose(r"\\(?: u([0-9a-fA-F]{4}) | (.) )")
_JSON_LETTERS = {"n": "\n", "r": "\r", "t": "\t", "b": "\b", "f": "\f"}
_ENTITY = verbose(r"& (?: \#[0-9]{1,8};? | \#[xX][0-9a-fA-F]{1,8};? | [a-zA-Z]{2,8}; )")
_OVERLONG = verbose(r"(?: \xc0 | \xc1 | \xe0[\x80\x81] | \xf0\x80[\x80\x81] ) [\x80-\xbf/\\.]")
_BASE64 = verbose(r"[A-Za-z0-9+/_-]{32,} | [A-Za-z0-9+/_-]{6,} (?= ={0,2} \Z )")
_HEXADECIMAL = verbose(r"[0-9a-fA-F]{16,}")
_FULL_WIDTH = range(0xFF01, 0xFF5F)
_OTHER_SLASHES = {0x2215: "/", 0x2216: "\\"}


def without_percent(text: str) -> str:
    """Also IIS's ``%u002e``, and UTF-8 that is longer than it may be, such as ``%c0%ae`` for a dot."""
    if "%" not in text:
        return text
    # Python's own codec for \x2e is many times faster than urllib's loop over the escapes.
    escaped = _LONE_PERCENT.sub("%25", text).replace("\\", "\\\\").replace("%", "\\x")
    text = escaped.encode("latin-1", "backslashreplace").decode("unicode_escape")
    if "%u" in text:
        text = _PERCENT.sub(_numbered_character, text)
    return text if text.isascii() else _OVERLONG.sub(_shortest_form, text)


def from_form(text: str) -> str:
    return without_percent(text.replace("+", " "))


def from_json(text: str) -> str:
    """The inside of a JSON string."""
    return _JSON_ESCAPE.sub(_json_character, text) if "\\" in text else text


def without_entities(text: str) -> str:
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), text) if "&" in text else text


def one_layer_less(text: str) -> str:
    """What an application makes of a value if it decodes it once more."""
    text = without_entities(without_percent(text))
    return _BACKSLASH.sub(_numbered_character, text) if "\\" in text else text


def unpacked(text: str) -> bytes:
    """The bytes of a value in hexadecimal or base64, as far as it is whole. For other values, none."""
    if _HEXADECIMAL.fullmatch(text):
        return bytes.fromhex(text[: len(text) // 2 * 2])
    if not (base64 := _BASE64.match(text)):
        return b""
    digits = base64[0].replace("-", "+").replace("_", "/")
    return binascii.a2b_base64(digits[: -1 if len(digits) % 4 == 1 else None] + "==")


def _numbered_character(escape: re.Match[str]) -> str:
    """Some servers take full-width forms and look-alike slashes for their ASCII twins."""
    number = int(escape[0][2:], 16)
    if number in _FULL_WIDTH:
        return chr(number - _FULL_WIDTH.start + ord("!"))
    return _OTHER_SLASHES.get(number) or chr(number)


def _json_character(escape: re.Match[str]) -> str:
    return chr(int(escape[1], 16)) if escape[1] else _JSON_LETTERS.get(escape[2], escape[2])


def _shortest_form(sequence: re.Match[str]) -> str:
    high, low = map(ord, sequence[0][-2:])
    return chr((high & 1) << 6 | low & 0x3F)
