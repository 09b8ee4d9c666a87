"""What the logs of single protocols add to a connection: names, queries, requests, logins and remote control."""

import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from zeekml.features.activity import NO_ANSWER, texts
from zeekml.features.fingerprints import of_agent
from zeekml.features.protocols import http
from zeekml.features.protocols.service import DNS_PORTS, Service, clean_name
from zeekml.features.questions import MAX_PATH, credentials_in
from zeekml.features.remote_control import ADMIN_SHARE, AUTOMATION, DCOM, REPLICATION, SERVICES, TASKS, WMI
from zeekml.sensors.batch import TCP, UDP
from zeekml.sensors.logs.block import Block
from zeekml.sensors.logs.conn import Columns, ends_of

_TRUE, _FALSE = ("T", True), ("F", False)
_FORWARDED_FOR = "X-FORWARDED-FOR -> "
_LOGIN_PAGE = re.compile(r"log[-_]?[io]n|sign[-_]?in|j_security_check")
_ADDRESS = re.compile(r"[\d.]{7,15}|[\da-f]*:[\da-f:.]+")
_ADMIN_SHARES = ("\\ADMIN$", "\\C$")
_NO_SUCH_ACCOUNT = ("KDC_ERR_C_PRINCIPAL_UNKNOWN", "KDC_ERR_CLIENT_REVOKED")
_WRONG_PASSWORD = "KDC_ERR_PREAUTH_FAILED"
_ENDPOINTS = {
    "svcctl": SERVICES,
    "atsvc": TASKS,
    "ITaskSchedulerService": TASKS,
    "IWbemLevel1Login": WMI,
    "IWbemServices": WMI,
    "IDispatch": AUTOMATION,
    "IRemoteSCMActivator": DCOM,
    "IActivation": DCOM,
}
_REPLICATING = ("DRSGetNCChanges", "DRSReplicaAdd")

NO_FORM = -1
BLANK_DETAIL = {
    "names": None,  # A ``Service``, without a server that only repeats the address
    "is_query": False,
    "kind": 0,  # Of a query
    "addresses": None,  # That a query was answered with
    "code": 0,  # A query's result, or a request's status
    "method": None,  # This and the next three are as in ``Request``
    "path": None,
    "credentials": 0,
    "is_form": False,
    "form_size": NO_FORM,  # The body's length, for a login whose credentials are in there
    "fingerprint": None,
    "access": None,  # An ``Access``
}
"""The columns of the details beside their ends, and what a log that does not fill one has there."""


class Access(NamedTuple):
    """A login, or remote control."""

    refusals: int = 0
    is_accepted: bool = False
    controls: int = 0
    credentials: int = 0


_REFUSED, _ACCEPTED = Access(refusals=1), Access(is_accepted=True)
_Read = tuple[Block, Columns]
"""The rows that say something of use, and what they say."""


def details_of(stream: str, block: Block) -> Columns:
    block, said = _READERS[stream](block)
    protocol = np.where(texts(block.cells("proto")) == "udp", UDP, TCP)
    blanks = {name: np.full(block.size, blank) for name, blank in BLANK_DETAIL.items() if name not in said}
    return ends_of(block) | {"protocol": protocol} | said | blanks


def _having(block: Block, values: list) -> tuple[Block, np.ndarray]:
    """The rows that have one of these values, and those values."""
    column = texts(values)
    wanted = column.astype(bool)
    return block.only(wanted), column[wanted]


def _dns(block: Block) -> _Read:
    block = block.only(block.numbers("id.resp_p") == DNS_PORTS[0])
    block, names = _having(block, list(map(_asked, block.values("query"))))
    return block, {
        "names": names,
        "is_query": np.ones(block.size, bool),
        "kind": block.numbers("qtype"),
        "code": np.where(block.is_set("rcode"), block.numbers("rcode"), NO_ANSWER),
        "addresses": texts([some and tuple(filter(_ADDRESS.fullmatch, some)) for some in block.lists("answers")]),
    }


@lru_cache(1 << 15)
def _asked(name: str | None) -> Service | None:
    server = clean_name(str(name or "").encode())
    return Service("dns", server, indirect=True) if server else None


def _http(block: Block) -> _Read:
    block, _ = _having(block, block.values("method"))
    block, uris = _having(block, block.values("uri"))
    methods, paths = list(map(str, block.cells("method"))), [str(uri)[:MAX_PATH] for uri in uris.tolist()]
    proxy_lines = ["" if path[0] == "/" else f"{method} {path} " for method, path in zip(methods, paths, strict=True)]
    forwarded = [_forwarded(lines) if lines else "" for lines in block.lists("proxied")]
    status = block.numbers("status_code")
    said = {
        "names": texts(list(map(_web_service, proxy_lines, block.values("host"), forwarded))),
        "method": texts(methods),
        "path": texts(paths),
        "code": np.where(status, status, NO_ANSWER),
        "credentials": np.zeros(block.size, np.int64),
        "is_form": np.zeros(block.size, bool),
        "form_size": np.full(block.size, NO_FORM),
        "fingerprint": texts(list(map(_fingerprint, block.values("user_agent")))),
    }
    may_log_in = np.array(["?" in path for path in paths], bool) | (said["method"] == "POST") | block.is_set("username")
    if found := list(_credentials(block.only(may_log_in), said["path"][may_log_in].tolist())):
        for name, values in zip(("credentials", "is_form", "form_size"), zip(*found, strict=True), strict=True):
            said[name][may_log_in] = values
    return block, said


def _forwarded(proxied: Sequence[str]) -> str:
    return "".join(line.removeprefix(_FORWARDED_FOR) for line in proxied if line.startswith(_FORWARDED_FOR))


@lru_cache(1 << 12)
def _fingerprint(agent: str | None) -> str:
    return of_agent(str(agent or "").encode())


def _credentials(block: Block, paths: list[str]) -> Iterator[tuple[int, bool, int]]:
    """For each request: the last two fields of ``Request``, and the size of its form."""
    columns = *map(block.values, ("uid", "method", "username")), block.numbers("request_body_len").tolist()
    for path, uid, method, user, size in zip(paths, *columns, strict=True):
        credentials, is_form = credentials_in(b"", path.encode()) if "?" in path else (0, False)
        if user and not credentials:
            # Zeek logs no passwords.
            yield zlib.crc32(f"{uid} {user}".encode()), is_form, NO_FORM
        elif method == "POST" and not credentials and _LOGIN_PAGE.search(path.lower()):
            # Nor bodies.
            yield zlib.crc32(f"{uid} {size}".encode()), True, size
        else:
            yield credentials, is_form, NO_FORM


@lru_cache(1 << 15)
def _web_service(proxy_line: str, host: str | None, forwarded: str) -> Service:
    """The head of the request is put together again, so that it is read as it would be from packets."""
    head = f"{proxy_line}\nhost: {host or ''}\nx-forwarded-for: {forwarded}\n"
    server, for_proxy, client = http.names(head.encode())
    return _without_address(Service("http", clean_name(server), for_proxy, client))


def _ssl(block: Block) -> _Read:
    block, names = _having(block, block.values("server_name"))
    return block, {"names": texts(list(map(_tls_service, names.tolist())))}


@lru_cache(1 << 15)
def _tls_service(name: str) -> Service:
    return _without_address(Service("ssl", clean_name(str(name).encode())))


def _without_address(service: Service) -> Service:
    return service._replace(server=service.server_name())


def _accesses(block: Block, accesses: Iterator[Access | None]) -> _Read:
    block, found = _having(block, list(accesses))
    return block, {"access": found}


def _logins(results: list) -> Iterator[Access | None]:
    return (_ACCEPTED if result in _TRUE else _REFUSED if result in _FALSE else None for result in results)


def _kerberos(block: Block) -> Iterator[Access | None]:
    for success, error, account in zip(*map(block.values, ("success", "error_msg", "client")), strict=True):
        if error in _NO_SUCH_ACCOUNT:
            yield Access(refusals=1, credentials=zlib.crc32(str(account or "").encode()))
        else:
            yield _ACCEPTED if success in _TRUE else _REFUSED if error == _WRONG_PASSWORD else None


def _dce_rpc(block: Block) -> Iterator[Access | None]:
    for endpoint, operation in zip(block.values("endpoint"), block.values("operation"), strict=True):
        controls = REPLICATION if operation in _REPLICATING else _ENDPOINTS.get(endpoint)
        yield Access(controls=controls) if controls else None


def _smb_mapping(block: Block) -> Iterator[Access | None]:
    for path in block.values("path"):
        yield Access(controls=ADMIN_SHARE) if str(path).upper().endswith(_ADMIN_SHARES) else None


_READERS: dict[str, Callable[[Block], _Read]] = {
    "dns": _dns,
    "http": _http,
    "ssl": _ssl,
    "ssh": lambda block: _accesses(block, _logins(block.values("auth_success"))),
    "ntlm": lambda block: _accesses(block, _logins(block.values("success"))),
    "kerberos": lambda block: _accesses(block, _kerberos(block)),
    "dce_rpc": lambda block: _accesses(block, _dce_rpc(block)),
    "smb_mapping": lambda block: _accesses(block, _smb_mapping(block)),
}
