"""Which means of controlling a Windows host from afar a client asks for.

Logging on, group policy, file shares and printing use none of these. The names of interfaces stay readable where the
calls themselves are encrypted, unless SMB encrypts all of it.
"""

import re
from uuid import UUID

SERVICES, TASKS, WMI, AUTOMATION, REPLICATION, DCOM, ADMIN_SHARE = (1 << bit for bit in range(7))
"""Bits of ``Report.controls``."""

_INTERFACES = {
    "367abb81-9844-35f1-ad32-98f038001003": SERVICES,  # MS-SCMR
    "86d35949-83c9-4044-b424-db363231fd0c": TASKS,  # MS-TSCH
    "1ff70682-0a51-30e8-076d-740be8cee98b": TASKS,  # its older ATSvc
    "f309ad18-d86a-11d0-a075-00c04fb68820": WMI,  # MS-WMI's IWbemLevel1Login
    "9556dc99-828c-11cf-a37e-00aa003240c7": WMI,  # and its IWbemServices
    "00020400-0000-0000-c000-000000000046": AUTOMATION,  # MS-OAUT's IDispatch
    "000001a0-0000-0000-c000-000000000046": DCOM,  # MS-DCOM's IRemoteSCMActivator
    "4d9f4ab8-7d1c-11cf-861e-0020af6e7c57": DCOM,  # and its IActivation
}
_MARKS = {UUID(name).bytes_le: control for name, control in _INTERFACES.items()} | {
    share.encode(encoding): ADMIN_SHARE
    for share in ("\\ADMIN$", "\\admin$", "\\C$", "\\c$")
    for encoding in ("utf-16le", "ascii")
}
_MARK = re.compile(b"|".join(map(re.escape, _MARKS)))
_DIRECTORY = UUID("e3514235-4b06-11d1-ab04-00c04fc2dcd2").bytes_le
"""MS-DRSR. Every member of a domain binds to it to translate names, so only two of its calls count."""
_REPLICATES = re.compile(rb"\x05\x00\x00.\x10.{17}[\x03\x05]\x00", re.DOTALL)
"""A request for IDL_DRSGetNCChanges or IDL_DRSReplicaAdd."""
_BIND = re.compile(rb"\x05\x00[\x0b\x0e]")
_TREE_CONNECT = re.compile(rb"....(?:\xfeSMB.{8}\x03\x00|\xffSMB[\x73\x75])", re.DOTALL)


def controls_of(requests: list[bytes]) -> int:
    """``requests`` are the payloads that a client sent over SMB or DCE-RPC."""
    controls, is_directory = 0, False
    for request in requests:
        for mark in _MARK.findall(request):
            if _MARKS[mark] != ADMIN_SHARE or _TREE_CONNECT.match(request):
                controls |= _MARKS[mark]
        if _BIND.match(request):
            is_directory = _DIRECTORY in request
        elif is_directory and _REPLICATES.match(request):
            controls |= REPLICATION
    return controls
