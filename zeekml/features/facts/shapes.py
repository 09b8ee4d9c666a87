"""Measures of any run of bytes, and the telltale texts that several protocols can carry."""

import re
from functools import lru_cache
from itertools import chain

SAMPLE = 256
"""Measures are taken over at most so many first bytes."""

_PRINTABLE = bytes(range(32, 127)) + b"\t\r\n"
_ALL_BYTES = bytes(range(256))
_LOWER_CASE = _ALL_BYTES.lower()
_CLASSES = bytes(
    ord("a") if chr(byte).islower() else ord("A") if chr(byte).isupper() else ord("0") if chr(byte).isdigit() else 32
    for byte in range(128)
) + bytes([32] * 128)


class _Telltales:
    """Patterns for what ``plain`` gives, each under a clue that all its matches hold. A clue is far quicker to find."""

    def __init__(self, *kinds: dict[str, str]) -> None:
        self._searches = [
            (clue, re.compile(pattern, re.ASCII).search, kind)
            for kind, by_clue in enumerate(kinds)
            for clue, pattern in by_clue.items()
        ]
        self._in_no_clue = _ALL_BYTES.translate(None, "".join(chain.from_iterable(kinds)).encode())

    def __call__(self, text: str) -> bool:
        return self.count(text) > 0

    def count(self, text: str) -> int:
        """How many of the kinds it has."""
        # Little is left of binary data, but every clue in it is.
        short = text.encode("latin-1").translate(None, self._in_no_clue).decode()
        return len({kind for clue, search, kind in self._searches if clue in short and search(text)})


PROGRAM = re.compile(rb"(?:....)?(?:MZ|\x7fELF|\xcf\xfa\xed\xfe|\xca\xfe\xba\xbe\x00\x00\x00[\x2d-\x50])", re.DOTALL)
"""For Windows, Linux, macOS or Java, perhaps behind its length."""
MACHINE_CODE = re.compile(rb"\xfc\xe8.\x00\x00\x00|\xfc\x48\x83\xe4\xf0|\x90\x90{7}", re.DOTALL)
"""Bare x86 code: it clears the direction flag and finds its own place, or it begins with a slide of no-ops.

A search is quick only if each alternative begins with a plain byte.
"""
is_script = _Telltales(
    {
        "powershell": r"powershell",
        "new-object ": r"new-object ",
        "frombase64": r"frombase64string",
        "invoke-": r"invoke-(?:expression|webrequest)",
        "iex": r"\biex[ (]",
        "wscript.": r"wscript\.",
        "activex": r"activexobject",
        "createobject": r"createobject\(",
        "#!/": r"^#!/bin/",
        "@echo": r"^@echo off",
        "chmod ": r"chmod (?:\+x|777)",
        "strictmode": r"set-strictmode",
    }
)
is_shell = _Telltales(
    {
        "windows ": r"microsoft windows (?:xp )?\[[^\]\r\n]{1,12} \d|windows powershell\s+copyright",
        ":\\": r"(?:^|\n)(?:ps )?[a-z]:\\[^\r\n>]{0,80}>",
        "uid=": r"uid=\d{1,6}\([\w-]{1,32}\) gid=",
        "root:": r"root:[x*]:0:0:",
        "nt authority": r"nt authority\\",
        "job control": r"job control (?:turned off|in this shell)",
        "set terminal": r"cannot set terminal process group",
        "@": r"@(?<=[\w-]@)[\w.-]{1,63}:[~/][^\s]{0,80}[#$] ",
        "sh-": r"(?:^|\n)(?:ba)?sh-\d\.\d[#$]",
        "whoami": r"(?:^|\n)whoami\r?\n",
        "id\n": r"(?:^|\n)id\n",
        "id\r": r"(?:^|\n)id\r\n",
        "uname -a": r"(?:^|\n)uname -a\r?\n",
        "config": r"(?:^|\n)i[pf]config\r?\n",
        "busybox": r"/bin/busybox [a-z]",
    }
)
"""A command shell's greeting, its prompt, or what an intruder first asks and is told."""
_ABOUT_VICTIM = _Telltales(
    {"win": r"win(?:dows)?[ +_](?:xp|vista|7|8|10|11|server)\b"},
    {"desktop-": r"desktop-[a-z0-9]{7}", "win-": r"win-[a-z0-9]{11}", "-pc": r"[a-z]-pc\b"},
    {"admin": r"\badmin(?:istrator)?\b"},
    {"defender": r"defender", "antivirus": r"antivirus", "av=": r"\bav=", "no av": r"no av"},
    {
        "hwid": r"\bhwid\b",
        "bot": r"\bbot_?id\b",
        "pcname": r"\bpcname\b",
        "pc_name": r"\bpc_name\b",
        "compname": r"\bcompname\b",
    },
    {"x64": r"\bx64\b", "x86": r"\bx86\b", "bit": r"\b(?:32|64)[ +-]?bit\b"},
)


def printable_share(data: bytes) -> float:
    sample = data[:SAMPLE]
    return 1 - len(sample.translate(None, _PRINTABLE)) / len(sample) if sample else 0


def randomness(data: bytes) -> float:
    """How many byte values occur, against random bytes of that length: about 1 for ciphertext, and 0.3 for text."""
    sample = data[:SAMPLE]
    return _against_random(256 - len(_ALL_BYTES.translate(None, sample)), len(sample)) if len(sample) >= 8 else 0


@lru_cache(1 << 12)
def _against_random(occurring: int, length: int) -> float:
    return round(occurring / (256 * (1 - (255 / 256) ** length)), 2)


def switches(word: bytes) -> int:
    """How often it goes from a small letter to a capital or a digit, or from a digit to a letter."""
    classes = word.translate(_CLASSES)
    return classes.count(b"aA") + classes.count(b"a0") + classes.count(b"0a") + classes.count(b"0A")


def plain(data: bytes) -> str:
    """In lower case, and with Windows' two-byte characters as one. Each byte is a character."""
    return data.translate(_LOWER_CASE, b"\0").decode("latin-1")


def victim_details(text: str) -> int:
    """How many of these it names: a Windows version, a computer, its user, a virus scanner, an id, a word size."""
    return _ABOUT_VICTIM.count(text)
