"""Traversal: a path that climbs out of the folder that it was meant for, or names one of the system's files."""

import re

from zeekml.features.injection.findings import CERTAIN, CLEAR, DOUBTFUL, LIKELY, NOTHING, Finding
from zeekml.features.injection.rules import verbose

_SYSTEM_FILE = verbose(r"""
    (?: ^ | [/.\s:] ) (?:
        etc /{1,4} (?: passwd | shadow | group | issue | master\.passwd )
      | proc/self/ (?: environ | cmdline | cwd | fd | maps )
      | (?: boot | win | system ) \.ini
      | windows/ (?: repair | system32/config ) /sam
      | web-inf/web\.xml | global\.asa
      | \.ssh/ (?: id_[a-z0-9]{3,7} | authorized_keys ) | \.aws/credentials | \.bash_history | \.htpasswd
    ) (?! [\w-] )
""")
_SERVER_FILE = verbose(
    r"\.\./ (?: etc | proc | var | bin | root | tmp | usr | windows | winnt | web-inf | wp-config ) \b"
)
_PAGE_PART = verbose(
    r"\. (?: png | jpe?g | gif | svg | webp | ico | css | [jt]sx? | html? | woff2? | swf | md | mp[34] ) $"
)
_DISGUISED_CLIMB = verbose(r"""
    (?: ^ | / ) \.{3,4} /{1,2} \.{3,4} /      # ....//....// is ../../ once a filter has removed each ../
  | / \.\.; /                                 # a proxy takes this for a name, and Tomcat for the parent
""")
_PADDING = verbose(r"""
    /{1,4} (?: \./{1,2} ){0,8} \.{3}          # three dots and more were parents on old Windows
  | /? (?: \./{1,2} ){3}                      # to push a suffix past the longest path
  | / \w{200,} /? \.\.
""")
_IN_HEXADECIMAL = verbose(r"0x (2e | 2f | 5c)")
_READS_A_FILE = verbose(r"[\s'\"]{0,3} (?: cat | type | more | head | tail | tac ) \s \S{1,100} $")


def traversal_in(text: str, is_url_path: bool = False) -> Finding:
    if "0x" in text:
        text = _IN_HEXADECIMAL.sub(_character, text)
    path = text.replace("\\", "/")
    if "/" not in path:
        return NOTHING
    if _READS_A_FILE.match(path) and _SYSTEM_FILE.search(path):
        return Finding(CLEAR, "command")
    score = _score(path, is_url_path) if len(path.split(maxsplit=2)) < 3 else 0.0
    return Finding(score, "traversal") if score else NOTHING


def _score(path: str, is_url_path: bool) -> float:
    if system_file := _SYSTEM_FILE.search(path):
        # Deep in a tree, it is a copy in someone's repository.
        is_the_systems = " " not in path.strip() and path[: system_file.start()].strip("/").count("/") < 2
        return CERTAIN if ".." in path else LIKELY if is_the_systems else DOUBTFUL
    if "./" not in path and ".." not in path:
        return 0.0
    if _DISGUISED_CLIMB.search(path):
        return CLEAR
    if _PADDING.match(path):
        return LIKELY
    levels = _levels_above_start(path.partition("?")[0])
    if not levels:
        return 0.0
    if (_SERVER_FILE.search(path) and levels > 1) or "\0" in path:
        return CLEAR
    # Pages link to ../../logo.png, and careless clients pass that on.
    if _PAGE_PART.search(path) and levels < 5:
        return DOUBTFUL
    enough = 2 if is_url_path else 1 if path.startswith("/") else 3
    return CLEAR if levels > 3 else LIKELY if levels >= enough else DOUBTFUL


def _levels_above_start(path: str) -> int:
    """How far it climbs at most: "a/../../b" gives 1."""
    depth = lowest = 0
    for name in path.split("/"):
        if name == "..":
            depth -= 1
            lowest = min(lowest, depth)
        elif name not in ("", "."):
            depth += 1
    return -lowest


def _character(number: re.Match[str]) -> str:
    return chr(int(number[1], 16))
