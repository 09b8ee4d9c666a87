"""Judges one value: through each layer of its encoding, and in each language."""

from functools import lru_cache

from zeekml.features.injection import code, shell
from zeekml.features.injection.decoding import from_form, from_json, one_layer_less, unpacked, without_entities
from zeekml.features.injection.findings import NOTHING, Finding
from zeekml.features.injection.lookups import lookup_in
from zeekml.features.injection.markup import script_in
from zeekml.features.injection.paths import traversal_in
from zeekml.features.injection.rules import verbose
from zeekml.features.injection.sql import sql_in
from zeekml.features.injection.webshells import order_in, web_shell_in

_LAYERS = 3
"""How many encodings or formats deep a value is opened."""

_PLAIN = verbose(r"[\w\x80-\xff@:,-]* (?: [./] [\w\x80-\xff@:,-]+ )* /?")
_SHORTEST_PACKED = 8
_COMMANDS_OF_ONE_WORD = frozenset("id ls dir pwd whoami uname ifconfig ipconfig systeminfo netstat tasklist".split())

_JSON_START = verbose(r"\s* (?: \[ \s* )* (?: \{ \s* )? (?<= [\[{\s] ) \"")
_JSON_STRING = verbose(r""" " ( [^"\\]* (?: \\. [^"\\]* )* ) (?: " ( \s* : )? | \\? \Z ) """)
_XML_VALUE = verbose(r"""
    <!\[CDATA\[ ( .*? ) (?: \]\]> | \Z )
  | (?<= > ) ( [^<>]+ )
  | = " ( [^"<]* ) "
""")


@lru_cache(8192)
def in_value(name: str, value: str, layers: int = _LAYERS) -> Finding:
    """``value`` has been decoded once, as its place in the request calls for."""
    text = value.lower()
    if _PLAIN.fullmatch(text) and not (text in _COMMANDS_OF_ONE_WORD or "0x" in text):
        found = traversal_in(text) if "/" in text else NOTHING
    elif layers and _JSON_START.match(value):
        return max(in_json(value, layers - 1).if_clear(), sql_in(text))
    else:
        found = _in_text(name, text)
        if layers and (decoded := one_layer_less(value)) != value:
            found = max(found, in_value(name, decoded, layers - 1))
    if layers and len(value) >= _SHORTEST_PACKED:
        found = max(found, _in_packed(name, value, layers - 1))
    return found


def in_form(form: str) -> Finding:
    """A query or a form: ``a=1&b=2``. Names are judged too, since frameworks evaluate them."""
    found = NOTHING
    for field in form.split("&"):
        name, _, value = field.partition("=")
        if not name.isidentifier():
            # It may be no field at all, but a value with "=" in it.
            found = max(found, in_value("", from_form(name)), in_value("", from_form(field)).if_clear())
        if value:
            found = max(found, in_value(name.lower(), from_form(value)))
    if "& " in form or "&&" in form or "_method=__" in form:
        found = max(found, in_value("", from_form(form)).if_clear())
    return found


def in_json(document: str, layers: int = _LAYERS) -> Finding:
    """Goes by its strings, so that it may be cut or malformed."""
    found, name = in_document(from_json(document).lower()), ""
    for string, is_name in _JSON_STRING.findall(document):
        if is_name:
            name = string.lower()
        else:
            # APIs that manage containers and jobs take commands under such names as "cmd", so names don't count.
            found = max(found, in_value("name" if name else "", from_json(string), layers))
    return found


def in_xml(document: str) -> Finding:
    found = in_document(document.lower())
    for literal, text, attribute in _XML_VALUE.findall(document):
        found = max(found, in_value("name", literal or without_entities(text.strip() or attribute)))
    return found


def in_document(text: str, file_name: str = "") -> Finding:
    """What counts in any text, even in a file that is full of markup or commands. ``text`` is in lower case."""
    return max(lookup_in(text), code.ANYWHERE.surest(text), web_shell_in(text, file_name))


def _in_text(name: str, text: str) -> Finding:
    return max(
        in_document(text),
        code.IN_A_VALUE.surest(text),
        shell.RULES.surest(text),
        shell.command_in(name, text),
        sql_in(text),
        script_in(text),
        traversal_in(text),
    )


def _in_packed(name: str, value: str, layers: int) -> Finding:
    """In base64 or hexadecimal. Form decoding has turned any "+" into a space."""
    data = unpacked(value if len(value) < 40 else value.replace(" ", "+"))
    if not data:
        return NOTHING
    if data.isascii() and data[:8].decode().isprintable():
        return in_value(name, data.decode(), layers).if_clear()
    if data.startswith(b"\xac\xed"):
        return in_document(data.decode("latin-1").lower())
    return order_in(data, is_packed=True)
