"""Tells cheaply that text needs no closer look, which is so for most paths, queries and cookies.

It must let through all that the other modules can find. Each alternative begins with one plain sign, since only then
does a search skip letters and digits quickly.
"""

from functools import lru_cache

from zeekml.features.injection.rules import verbose

# Three characters of ASCII text in base64: each has its top bit clear, and the first is no control character.
_TEXT_IN_BASE64 = r"[I-Za-f] [A-HQ-Xg-nw-z0-3] [ABEFIJMNQRUVYZcdghklopstwx014589] [\w+/-]"

_FOREIGN_SIGN = verbose(r"""[\x00-\x20"\#$%'(;<>\[\\`{|]""")
"""What other languages and encodings are written with."""
_SUSPECT = verbose(rf"""
    \. (?: [./] | (?i: ini | asa | exe | classloader | htpasswd | bash_history ) )
  | / (?: [.*] | (?i: etc/ | proc/ | s?bin/ | web-inf | windows/ | 0x ) )
  | : (?: // (?<! http:// ) (?<! https:// ) | (?i: text/ ) | (?<= (?i: script: ) ) )
  | __ (?i: proto | construct )
  | !! | \?\?
  | \+ (?i: dir | adw- )                       # a space or UTF-7, if it is decoded once more
  | & (?: & | (?i: whoami ) )
  | = (?: (?i: id | ls | dir | pwd | whoami | uname | i[fp]config | systeminfo | netstat | tasklist ) (?: & | $ )
        | (?i: etc/ | web-inf | 0x | aced0005 ) | rO0AB | yv66vg          # Java's serialized objects and classes
        | (?: {_TEXT_IN_BASE64} ){{2}}
        | (?: [2-7][0-9a-fA-F] ){{8}}                           # text in hexadecimal
        | [\w+/-]{{200}} )
""")
_ONLY_LETTERS = bytes(byte if bytes([byte]).islower() else ord(" ") for byte in range(256))


def is_plain(text: str) -> bool:
    """``text`` is a value, or fields such as ``a=1&b=2``."""
    return not (_FOREIGN_SIGN.search(text) or _SUSPECT.search("=" + text))


@lru_cache(1)
def words_of(text: str) -> list[bytes]:
    """The runs of letters in lower-case text. One language after another looks for its own among them."""
    return text.encode("ascii", "replace").translate(_ONLY_LETTERS).split()


def vocabulary(words: str) -> frozenset[bytes]:
    return frozenset(words_of(words))
