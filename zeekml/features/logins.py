"""How the logins among a batch's packets went, where a protocol says so in the clear or by its sizes."""

import re
import zlib
from typing import NamedTuple

Message = tuple[bool, int, bytes]
"""One packet's payload: whether the server sent it, its length, and as much of it as was captured."""

_FAILURE = rb"[^\r\n]{0,80}?(?i:auth|login|logon|passw|credential)"
_SMB1, _SMB2 = rb"....\xffSMB\x73", rb"....\xfeSMB...."
_LOGON_FAILURE = rb"(?:[\x64\x6a\x6d\x72]\x00|\x34\x02)\x00\xc0"
_LDAP_BIND = rb"\x30.{1,5}?\x02(?:\x01.|\x02..)\x61.{1,5}?\x0a\x01"
_REFUSALS = {
    "ftp and smtp": rb"(?:530[ ](?i:log|not.logged|user|auth)|535[ -])",
    "pop3, redis and imap": rb"(?:-ERR|\S{1,16}[ ]NO)[ ]" + _FAILURE + rb"|-WRONGPASS",
    "telnet, vnc": rb".{0,24}?(?i:login[ ](?:incorrect|failed|invalid)|authentication[ ]fail|bad[ ]password)",
    "sip": rb"SIP/2\.0[ ]40[1347]",
    "smb": _SMB1 + _LOGON_FAILURE + rb"|" + _SMB2 + _LOGON_FAILURE + rb"\x01\x00",
    # An unknown or locked account, or a wrong password.
    "kerberos": rb"(?:\x00\x00..)?\x7e.{1,80}?\xa6\x03\x02\x01[\x06\x12\x18]",
    "ldap": _LDAP_BIND + rb"\x31",
    "mysql": rb"....\xff\x15\x04",
    "postgresql": rb"E\x00\x00..S.{1,24}?C28P01",
    "tds": rb"\x04\x01.{6}\xaa..\x18\x48\x00\x00",
    "oracle": rb"\x00.{3}[\x04\x06].{0,200}?(?:ORA-01017|ERR=12505)",
    "mongodb": rb"..\x00\x00.{8}[\x01\xdd][\x00\x07].{0,120}?Authentication[ ]failed",
    "mqtt": rb"\x20\x02\x00[\x04\x05]\Z",
}
_ACCEPTANCES = {
    "ftp and smtp": rb"23[05][ -]",
    "pop3 and imap": rb"(?:\+OK|\S{1,16}[ ]OK)[ ].{0,600}?(?i:logged[ ]in|login[ ]completed)",
    "sip": rb"SIP/2\.0[ ](?:200|18)",
    "smb": _SMB1 + rb"\x00{4}|" + _SMB2 + rb"\x00{4}\x01\x00",
    "kerberos": rb"(?:\x00\x00..)?\x6b\x82",
    "ldap": _LDAP_BIND + rb"\x00",
    "mysql": rb".\x00\x00[\x02-\x05]\x00\x00\x00\x02",
    "postgresql": rb"(?:R\x00\x00\x00.\x00\x00\x00\x0c.{1,60}?)?R\x00\x00\x00\x08\x00{4}",
}
_REFUSED, _ACCEPTED = (
    re.compile(b"|".join(each.values()), re.DOTALL | re.VERBOSE) for each in (_REFUSALS, _ACCEPTANCES)
)

_NO_SUCH_ACCOUNT = re.compile(rb"\xa6\x03\x02\x01[\x06\x12]")
_ACCOUNT = re.compile(rb"\xa0\x07\x03\x05\x00....\xa1(.)(.*)", re.DOTALL)
"""In a Kerberos request, behind its options: the length of the client's name, and the name."""
_WITHOUT_PASSWORD = b"(using password: NO)"
_SSH_NEW_KEYS = 16
_SSH_SERVICE_REQUEST = range(36, 120)
_SSH_LONGEST_REFUSAL = 400

BLANK = 1
"""In place of the checksum of credentials, where the server says that no password was given."""


class Logins(NamedTuple):
    refusals: int = 0
    """None count once a login has been accepted."""
    is_accepted: bool = False
    credentials: int = 0
    """A checksum of what a refused client said, which tells a new guess from the same stale password."""


def logins_of(service: str | None, messages: list[Message]) -> Logins:
    if service == "ssh":
        return _of_ssh(messages)
    answers = [data for from_server, _, data in messages if from_server]
    if any(map(_ACCEPTED.match, answers)):
        return Logins(is_accepted=True)
    refusals = sum(map(bool, map(_REFUSED.match, answers)))
    if not refusals:
        return Logins()
    said = b"".join(data for from_server, _, data in messages if not from_server)
    if answers[0].startswith(b"SIP/"):
        # Every first request is refused, to ask for credentials.
        refusals = min(refusals, said.count(b"uthorization:"))
    elif service == "krb" and _NO_SUCH_ACCOUNT.search(answers[0]) and (account := _ACCOUNT.search(said)):
        # Whatever the password, asking again for an account that is unknown or locked is no new guess.
        said = account[2][: ord(account[1])]
    elif answers[-1].endswith(_WITHOUT_PASSWORD):
        return Logins(refusals, False, BLANK)
    return Logins(refusals, False, zlib.crc32(said))


def _of_ssh(messages: list[Message]) -> Logins:
    """The request for the login service and its answer are equally long. Only "success" is shorter (RFC 4252)."""
    for at in range(3, len(messages)):
        (was_server, asked, _), (from_server, size, _) = messages[at - 1 : at + 1]
        if from_server and not was_server and size in _SSH_SERVICE_REQUEST and asked in (size, size + _SSH_NEW_KEYS):
            answers = [length for from_server, length, _ in messages[at + 1 :] if from_server]
            if any(length < size for length in answers):
                return Logins(is_accepted=True)
            return Logins(refusals=int(0 < max(answers, default=0) <= _SSH_LONGEST_REFUSAL))
    return Logins()
