"""What the logs of single protocols add to a connection: names, queries, requests, logins and remote control."""

import re
import zlib
from collections.abc import Callable, Iterator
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
from zeekml.sensors.logs.blocks import Block
from zeekml.sensors.logs.conn import Columns, ends_of

_TRUE, _FALSE = ("T", True), ("F", False)
_FORWARDED_FOR = "X-FORWARDED-FOR -> "
_LOGIN_PAGE = re.compile(r"log[-_]?[io]n|sign[-_]?in|j_security_check", re.IGNORECASE)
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


class Detail(NamedTuple):
    """One row of such a log."""

    service: Service = Service()
    query: tuple[str, int, int] | None = None
    request: tuple[str, str, int, int, bool] | None = None
    """These two are as ``Query`` and ``Request``, without the row."""
    addresses: list[str] | None = None
    """That a query was answered with."""
    refusals: int = 0
    is_accepted: bool = False
    controls: int = 0
    credentials: int = 0
    fingerprint: str | None = None


_REFUSED, _ACCEPTED = Detail(refusals=1), Detail(is_accepted=True)


def details_of(stream: str, block: Block) -> Columns:
    """Rows that say nothing of use are left out."""
    columns = ends_of(block)
    columns["protocol"] = np.where(texts(block.values("proto")) == "udp", UDP, TCP)
    columns["detail"] = texts(list(_READERS[stream](block)))
    useful = np.flatnonzero(columns["detail"].astype(bool))
    return {name: values[useful] for name, values in columns.items()}


@lru_cache(1 << 15)
def _named(service: str, name: str | None, indirect: bool = False) -> Service:
    return Service(service, clean_name(str(name or "").encode()), indirect)


def _dns(block: Block) -> Iterator[Detail | None]:
    numbers = (block.numbers(field).tolist() for field in ("id.resp_p", "qtype"))
    columns = block.values("query"), block.values("rcode"), block.lists("answers"), *numbers
    for name, code, answers, port, kind in zip(*columns, strict=True):
        service = _named("dns", name, True)
        if port != DNS_PORTS[0] or not service.server:
            yield None
            continue
        query = service.server, kind, NO_ANSWER if code is None else int(code)
        yield Detail(service, query, None, list(filter(_ADDRESS.fullmatch, answers)))


def _http(block: Block) -> Iterator[Detail | None]:
    texts = map(block.values, ("uid", "method", "host", "uri", "username", "user_agent"))
    numbers = (block.numbers(field).tolist() for field in ("status_code", "request_body_len"))
    forms: dict[str, tuple[int, int]] = {}
    columns = *texts, *numbers, block.lists("proxied"), block.required("id.orig_h")
    for uid, method, host, uri, user, agent, status, size, proxied, source in zip(*columns, strict=True):
        if not method or not uri:
            yield None
            continue
        path = str(uri)[:MAX_PATH]
        forwarded = "".join(line.removeprefix(_FORWARDED_FOR) for line in proxied if line.startswith(_FORWARDED_FOR))
        proxy_line = f"{method} {path} " if path[0] != "/" else ""
        credentials, is_form = credentials_in(b"", path.encode()) if "=" in path else (0, False)
        if user and not credentials:
            # Zeek logs no passwords.
            credentials = zlib.crc32(f"{uid} {user}".encode())
        elif method == "POST" and not credentials and _LOGIN_PAGE.search(path):
            # Nor bodies, but a program that logs in again and again sends one of the same size each time.
            if source not in forms or forms[source][0] != size:
                forms[source] = size, zlib.crc32(f"{uid} {size}".encode())
            credentials, is_form = forms[source][1], True
        request = str(method), path, status or NO_ANSWER, credentials, is_form
        fingerprint = of_agent(str(agent or "").encode())
        yield Detail(_web_service(proxy_line, host, forwarded), None, request, fingerprint=fingerprint)


@lru_cache(1 << 15)
def _web_service(proxy_line: str, host: str | None, forwarded: str) -> Service:
    """The head of the request is put together again, so that it is read as it would be from packets."""
    head = f"{proxy_line}\nhost: {host or ''}\nx-forwarded-for: {forwarded}\n"
    server, for_proxy, client = http.names(head.encode())
    return Service("http", clean_name(server), for_proxy, client)


def _ssl(block: Block) -> Iterator[Detail | None]:
    return (Detail(_named("ssl", name)) if name else None for name in block.values("server_name"))


def _logins(results: list) -> Iterator[Detail | None]:
    return (_ACCEPTED if result in _TRUE else _REFUSED if result in _FALSE else None for result in results)


def _kerberos(block: Block) -> Iterator[Detail | None]:
    for success, error, account in zip(*map(block.values, ("success", "error_msg", "client")), strict=True):
        if error in _NO_SUCH_ACCOUNT:
            yield Detail(refusals=1, credentials=zlib.crc32(str(account or "").encode()))
        else:
            yield _ACCEPTED if success in _TRUE else _REFUSED if error == _WRONG_PASSWORD else None


def _dce_rpc(block: Block) -> Iterator[Detail | None]:
    for endpoint, operation in zip(block.values("endpoint"), block.values("operation"), strict=True):
        controls = REPLICATION if operation in _REPLICATING else _ENDPOINTS.get(endpoint)
        yield Detail(controls=controls) if controls else None


def _smb_mapping(block: Block) -> Iterator[Detail | None]:
    for path in block.values("path"):
        yield Detail(controls=ADMIN_SHARE) if str(path).upper().endswith(_ADMIN_SHARES) else None


_READERS: dict[str, Callable[[Block], Iterator[Detail | None]]] = {
    "dns": _dns,
    "http": _http,
    "ssl": _ssl,
    "ssh": lambda block: _logins(block.values("auth_success")),
    "ntlm": lambda block: _logins(block.values("success")),
    "kerberos": _kerberos,
    "dce_rpc": _dce_rpc,
    "smb_mapping": _smb_mapping,
}
