"""Which means of controlling a Windows host from afar a client asks for.

Logging on, group policy, file shares and printing use none of these. The names of interfaces stay readable where the
calls themselves are encrypted, unless SMB encrypts all of it.
"""

import re
from itertools import groupby
from uuid import UUID

from zeekml.features.logins import Message

SERVICES, TASKS, WMI, AUTOMATION, REPLICATION, DCOM, ADMIN_SHARE, PROGRAM, BACKUP_KEY, OBJECT_CALLS, LISTING = (
    1 << bit for bit in range(11)
)
"""Bits of ``Report.controls``."""

_UUIDS = {
    "367abb81-9844-35f1-ad32-98f038001003": SERVICES,  # MS-SCMR
    "86d35949-83c9-4044-b424-db363231fd0c": TASKS,  # MS-TSCH
    "1ff70682-0a51-30e8-076d-740be8cee98b": TASKS,  # its older ATSvc
    "f309ad18-d86a-11d0-a075-00c04fb68820": WMI,  # MS-WMI's IWbemLevel1Login
    "9556dc99-828c-11cf-a37e-00aa003240c7": WMI,  # and its IWbemServices
    "00020400-0000-0000-c000-000000000046": AUTOMATION,  # MS-OAUT's IDispatch
    "000001a0-0000-0000-c000-000000000046": DCOM,  # MS-DCOM's IRemoteSCMActivator
    "4d9f4ab8-7d1c-11cf-861e-0020af6e7c57": DCOM,  # and its IActivation
    # Classes that start programs. A request for one shows them when the binding of its connection is long past.
    "8bc3f05e-d86b-11d0-a075-00c04fb68820": WMI,
    "49b2791a-b1ae-4c90-9b8e-e860ba07f889": AUTOMATION,  # MMC20.Application
    "9ba05972-f6a8-11cf-a442-00a0c90a8f39": AUTOMATION,  # ShellWindows
    "c08afd90-f2a1-11d1-8455-00a0c91f3880": AUTOMATION,  # ShellBrowserWindow
    "00024500-0000-0000-c000-000000000046": AUTOMATION,  # Excel.Application
}
_MARKS = (
    {UUID(name).bytes_le: control for name, control in _UUIDS.items()}
    | {
        share.encode(encoding): ADMIN_SHARE
        for share in ("\\ADMIN$", "\\admin$", "\\C$", "\\c$")
        for encoding in ("utf-16le", "ascii")
    }
    # The secret that opens the stored passwords of all the domain's users (MS-BKRP).
    | {"G$BCKUPKEY".encode("utf-16le"): BACKUP_KEY}
)
_MARK = re.compile(b"|".join(map(re.escape, _MARKS)))
_BIND = re.compile(rb"\x05\x00[\x0b\x0e]")
_TREE_CONNECT = re.compile(rb"....(?:\xfeSMB.{8}\x03\x00|\xffSMB[\x73\x75])", re.DOTALL)
_ENDINGS = (ending.encode("utf-16le") for ending in (".exe", ".dll", ".bat", ".cmd", ".ps1", ".vbs"))
_WRITES_PROGRAM = re.compile(
    rb"....\xfeSMB.{8}\x05\x00.{86}[\x00\x02\x04\x05]\x00{3}.{16}(?:..)+?(?i:%s)(?![ -~]\x00)"
    % b"|".join(map(re.escape, _ENDINGS)),
    re.DOTALL,
)
"""SMB 2's request to make such a file, or to overwrite it."""

_DIRECTORY = UUID("e3514235-4b06-11d1-ab04-00c04fc2dcd2").bytes_le
_MAPPER = UUID("e1af8308-5d1f-11c9-91a4-08002b14a0fa").bytes_le
_OBJECT = UUID("00000143-0000-0000-c000-000000000046").bytes_le
_CALLS = {
    _DIRECTORY: (re.compile(rb"\x05\x00\x00.\x10.{17}[\x03\x05]\x00", re.DOTALL), REPLICATION),
    _MAPPER: (re.compile(rb"\x05\x00\x00.\x10.{17}\x02\x00\x00{4}", re.DOTALL), LISTING),
}
"""Every member of a domain binds to these two, to translate names and to find a service's port. So only some calls
count: IDL_DRSGetNCChanges and IDL_DRSReplicaAdd of MS-DRSR, and ept_lookup for all elements."""

LONG_ANSWER = 3000
"""The directory's answers about names and controllers are shorter than a single account's record."""
MANY_CALLS = 8
"""Asking a DCOM object for a certificate takes fewer."""


def controls_of(messages: list[Message]) -> int:
    """``messages`` are those of one connection over SMB or DCE-RPC."""
    controls, bound = 0, b""
    for request in (data for from_server, _, data in messages if not from_server):
        for mark in _MARK.findall(request):
            if _MARKS[mark] != ADMIN_SHARE or _TREE_CONNECT.match(request):
                controls |= _MARKS[mark]
        if _BIND.match(request):
            bound = next((interface for interface in (*_CALLS, _OBJECT) if interface in request), b"")
        elif bound in _CALLS and _CALLS[bound][0].match(request):
            controls |= _CALLS[bound][1]
        elif controls & ADMIN_SHARE and _WRITES_PROGRAM.match(request):
            controls |= PROGRAM
    return controls | _by_sizes(bound, messages) if bound else controls


def _by_sizes(bound: bytes, messages: list[Message]) -> int:
    """For captures that keep only the start of each connection's payload, and so lack the calls."""
    turns = [list(turn) for _, turn in groupby(messages, lambda message: message[0])]
    answers_to_unread = [
        sum(length for _, length, _ in answer)
        for (*_, (from_server, _, call)), answer in zip(turns, [*turns[1:], []], strict=True)
        if not from_server and not call
    ]
    if bound == _DIRECTORY and max(answers_to_unread, default=0) >= LONG_ANSWER:
        return REPLICATION
    return OBJECT_CALLS * (bound == _OBJECT and len(answers_to_unread) >= MANY_CALLS)
