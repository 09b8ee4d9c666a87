"""Measures of any run of bytes, and the telltale texts that several protocols can carry."""

import re
from collections.abc import Callable

SAMPLE = 256
"""Measures are taken over at most so many first bytes."""

_PRINTABLE = bytes(range(32, 127)) + b"\t\r\n"
_CLASSES = bytes(
    ord("a") if chr(byte).islower() else ord("A") if chr(byte).isupper() else ord("0") if chr(byte).isdigit() else 32
    for byte in range(128)
) + bytes([32] * 128)


def _telltale(pattern: bytes, *clues: bytes) -> Callable[[bytes], bool]:
    """A test for the pattern, of which every match has one of the clues. Looking for those first is far quicker."""
    search = re.compile(pattern).search
    return lambda text: any(map(text.__contains__, clues)) and search(text) is not None


PROGRAM = re.compile(rb"(?:....)?(?:MZ|\x7fELF|\xcf\xfa\xed\xfe|\xca\xfe\xba\xbe\x00\x00\x00[\x2d-\x50])", re.DOTALL)
"""For Windows, Linux, macOS or Java, perhaps behind its length."""
MACHINE_CODE = re.compile(rb"\xfc\xe8.\x00\x00\x00|\xfc\x48\x83\xe4\xf0|\x90{8}", re.DOTALL)
"""Bare x86 code: it clears the direction flag and finds its own place, or it begins with a slide of no-ops."""
is_script = _telltale(
    rb"powershell|new-object |frombase64string|invoke-(?:expression|webrequest)|\biex[ (]|wscript\.|activexobject"
    rb"|createobject\(|^#!/bin/|^@echo off|chmod (?:\+x|777)|set-strictmode",
    *b"powershell new-object frombase64 invoke- iex wscript. activex createobject #!/ @echo chmod strictmode".split(),
)
"""It takes what ``plain`` gives, as do those below."""
is_shell = _telltale(
    rb"microsoft windows (?:xp )?\[[^\]\r\n]{1,12} \d|(?:^|\n)(?:ps )?[a-z]:\\[^\r\n>]{0,80}>"
    rb"|windows powershell\s+copyright"
    rb"|uid=\d{1,6}\([\w-]{1,32}\) gid=|root:[x*]:0:0:|nt authority\\|job control (?:turned off|in this shell)"
    rb"|cannot set terminal process group|[\w-]@[\w.-]{1,63}:[~/][^\s]{0,80}[#$] |(?:^|\n)(?:ba)?sh-\d\.\d[#$]"
    rb"|(?:^|\n)(?:whoami|id|uname -a|ipconfig|ifconfig)\r?\n|/bin/busybox [a-z]",
    *b"windows :\\ uid= root: authority control terminal @ sh- whoami uname config busybox".split(),
    b"id\n",
    b"id\r",
)
"""A command shell's greeting, its prompt, or what an intruder first asks and is told."""
_ABOUT_VICTIM = (
    _telltale(rb"win(?:dows)?[ +_](?:xp|vista|7|8|10|11|server)\b", b"win"),
    _telltale(rb"desktop-[a-z0-9]{7}|win-[a-z0-9]{11}|[a-z]-pc\b", b"desktop-", b"win-", b"-pc"),
    _telltale(rb"\badmin(?:istrator)?\b", b"admin"),
    _telltale(rb"defender|antivirus|\bav=|no av", b"defender", b"antivirus", b"av=", b"no av"),
    _telltale(rb"\b(?:hwid|bot_?id|pc_?name|compname)\b", b"hwid", b"bot", b"pc", b"compname"),
    _telltale(rb"\b(?:x64|x86|(?:32|64)[ +-]?bit)\b", b"x64", b"x86", b"bit"),
)


def printable_share(data: bytes) -> float:
    sample = data[:SAMPLE]
    return 1 - len(sample.translate(None, _PRINTABLE)) / len(sample) if sample else 0


def randomness(data: bytes) -> float:
    """How many byte values occur, against random bytes of that length: about 1 for ciphertext, and 0.3 for text."""
    sample = data[:SAMPLE]
    return round(len(set(sample)) / (256 * (1 - (255 / 256) ** len(sample))), 2) if len(sample) >= 8 else 0


def switches(word: bytes) -> int:
    """How often it goes from a small letter to a capital or a digit, or from a digit to a letter."""
    classes = word.translate(_CLASSES)
    return classes.count(b"aA") + classes.count(b"a0") + classes.count(b"0a") + classes.count(b"0A")


def plain(data: bytes) -> bytes:
    """In lower case, and with Windows' two-byte characters as one."""
    return data.replace(b"\0", b"").lower()


def victim_details(text: bytes) -> int:
    """How many of these it names: a Windows version, a computer, its user, a virus scanner, an id, a word size."""
    return sum(is_in(text) for is_in in _ABOUT_VICTIM)
