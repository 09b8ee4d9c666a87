"""Takes a request's body apart. Its own first bytes say what it is, since attackers and programs misstate the type."""

import zlib

from zeekml.features.injection import names
from zeekml.features.injection.findings import NOTHING, Finding
from zeekml.features.injection.paths import traversal_in
from zeekml.features.injection.rules import verbose
from zeekml.features.injection.values import in_document, in_form, in_json, in_value, in_xml
from zeekml.features.injection.webshells import disguised_page_in, order_in

_MOST_INFLATED = 8192
_CHUNK_SIZE = verbose(r"(?: \r\n )? ( [0-9a-fA-F]{1,8} ) (?: ;[^\r\n]{0,200} )? \r\n")
_FORM = verbose(r"[\w%.\[\]$&()'\#-]{1,200} =")
_XML = verbose(r"(?: \xef\xbb\xbf )? \s* < (?! \?php | \?= | % | !doctype\ html | html | script )")
_BINARY = verbose(r"[\x00\x02-\x08\x0e-\x1a]")
_PART_NAME = verbose(r"""\b name= "? ( [^"\r\n;]{0,200} )""")
_FILE_NAME = verbose(r"""\b filename\*?= "? ( [^"\r\n]{0,1000} )""")
_LONGEST_BARE_VALUE = 300


def without_chunks(body: str) -> str:
    chunks, at = [], 0
    while size := _CHUNK_SIZE.match(body, at):
        at = size.end() + int(size[1], 16)
        chunks.append(body[size.end() : at])
    return "".join(chunks) if chunks else body


def in_body(body: str, file_name: str) -> Finding:
    """``file_name`` is where the body is to be stored, if it is."""
    if body.startswith("\x1f\x8b"):
        body = _inflated(body)
    start = body[:200].lstrip().lower()
    if start.startswith("--"):
        return _in_parts(body.lstrip())
    if start.startswith(("{", "[")):
        return in_json(body)
    if _XML.match(start):
        return in_xml(body)
    if _FORM.match(start) and not _BINARY.search(start):
        return max(in_form(body.rstrip("\r\n")), in_document(body.lower()))
    found = max(in_document(body.lower(), file_name), order_in(body.encode("latin-1"), is_packed=False))
    is_one_value = len(body) <= _LONGEST_BARE_VALUE or "\n" not in body.rstrip()
    if is_one_value and not _BINARY.search(start) and not start.startswith(("<html", "<!doctype")):
        found = max(found, in_value(names.UNKNOWN, body.rstrip()).if_clear())
    return found


def _inflated(body: str) -> str:
    try:
        return zlib.decompressobj(wbits=31).decompress(body.encode("latin-1"), _MOST_INFLATED).decode("latin-1")
    except zlib.error:
        return body


def _in_parts(body: str) -> Finding:
    """A multipart body, whose first line is its boundary."""
    boundary, _, rest = body.partition("\n")
    found = in_document(body.lower())
    for part in rest.split("\n" + boundary.rstrip()):
        head, _, content = part.replace("\r\n", "\n").partition("\n\n")
        head, content = head.lower(), content.removesuffix("\r")
        if file_name := _FILE_NAME.search(head):
            found = max(found, _in_file(file_name[1], content, "content-type: image/" in head))
        elif name := _PART_NAME.search(head):
            found = max(found, in_value("", name[1]), in_value(name[1], content))
    return found


def _in_file(name: str, content: str, claims_to_be_picture: bool) -> Finding:
    in_name = max(in_value(names.UNKNOWN, name).if_clear(), traversal_in(name)) if name else NOTHING
    source = content.lower()
    return max(in_name, in_document(source, name), disguised_page_in(source, name, claims_to_be_picture))
