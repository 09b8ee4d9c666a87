"""Judges one value: through each layer of its encoding, and in each language."""

from functools import lru_cache

from zeekml.features.injection import code, names, shell
from zeekml.features.injection.decoding import from_form, from_json, one_layer_less, unpacked, without_entities
from zeekml.features.injection.findings import NOTHING, Finding
from zeekml.features.injection.lookups import lookup_in
from zeekml.features.injection.markup import script_in
from zeekml.features.injection.paths import traversal_in
from zeekml.features.injection.prefilter import is_plain
from zeekml.features.injection.rules import verbose
from zeekml.features.injection.sql import sql_in
from zeekml.features.injection.webshells import order_in, web_shell_in

_LAYERS = 3
"""How many encodings or formats deep a value is opened."""

_SHORTEST_PACKED = 8
_LONGEST_COMMAND = len("systeminfo")
_ONE_WORD = verbose(r"(?! 0x | __ ) [\w-]* ={0,2}")
_USUAL_NAME = verbose(r"(?! _method ) [\w-]*")
_RAW_AMPERSAND = verbose(r"& (?: [&\s+] | %20 | whoami )")
"""One that was meant for a shell, and not to part fields."""

_JSON_START = verbose(r"\s* (?: \[ \s* )* (?: \{ \s* )? (?<= [\[{\s] ) \"")
_JSON_STRING = verbose(r""" " ( [^"\\]* (?: \\. [^"\\]* )* ) (?: " ( \s* : (?: \s* \[ )? )? | \\? \Z ) """)
_XML_VALUE = verbose(r"""
    <!\[CDATA\[ ( .*? ) (?: \]\]> | \Z )
  | (?<= > ) ( [^<>]+ )
  | = " ( [^"<]* ) "
""")


@lru_cache(4096)
def in_value(name: str, value: str, layers: int = _LAYERS) -> Finding:
    """``value`` has been decoded once, as its place in the request calls for."""
    if is_plain(value):
        return NOTHING
    text = value.lower()
    if _ONE_WORD.fullmatch(text):
        found = shell.command_in(name, text) if len(text) <= _LONGEST_COMMAND else NOTHING
    elif layers and _JSON_START.match(value):
        return max(in_json(value, layers - 1), sql_in(name, text))
    else:
        found = _in_text(name, text)
        if layers and (decoded := one_layer_less(value)) != value:
            found = max(found, in_value(name, decoded, layers - 1))
    if layers and len(value) >= _SHORTEST_PACKED:
        found = max(found, _in_packed(name, value, layers - 1))
    return found


def in_form(form: str) -> Finding:
    """A query or a form: ``a=1&b=2``. Names are judged too, since frameworks evaluate them."""
    if is_plain(from_form(form)):
        return NOTHING
    found = max(map(in_field, form.split("&")))
    if _RAW_AMPERSAND.search(form):
        found = max(found, in_value("", from_form(form)).if_clear())
    return found


@lru_cache(4096)
def in_field(field: str) -> Finding:
    """A parameter or a cookie, as it was sent: ``name=value``."""
    name, _, value = field.partition("=")
    found = in_value(name.lower(), from_form(value))
    if _USUAL_NAME.fullmatch(name):
        return found
    # It may be no field at all, but a value with "=" in it.
    return max(found, in_value("", from_form(name)), in_value("", from_form(field)).if_clear())


def in_json(document: str, layers: int = _LAYERS) -> Finding:
    """Goes by its strings, so that it may be cut or malformed."""
    found, name = in_document(from_json(document).lower()), names.UNKNOWN
    for string, colon in _JSON_STRING.findall(document):
        if colon:
            name = names.UNKNOWN if colon.endswith("[") else string.lower()
        else:
            # APIs that manage containers and jobs are meant to take command lines.
            is_a_job = " " in string and names.FOR_COMMANDS.fullmatch(name)
            found = max(found, in_value(names.UNKNOWN if is_a_job else name, from_json(string), layers))
    return found


def in_xml(document: str) -> Finding:
    found = in_document(document.lower())
    for literal, text, attribute in _XML_VALUE.findall(document):
        found = max(found, in_value(names.UNKNOWN, literal or without_entities(text.strip() or attribute)))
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
        sql_in(name, text),
        script_in(name, text),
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
