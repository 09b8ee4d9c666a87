"""Which Debian packages are missing."""

import shutil
from collections.abc import Iterable
from pathlib import Path

PATH = "/usr/sbin:/usr/bin:/sbin:/bin:/usr/local/sbin:/usr/local/bin"
BASE = ("ethtool", "iproute2", "openssl", "tcpdump", "unbound", "util-linux")
"""What every scene needs."""

_PYTHON = "/usr/lib/python3/dist-packages"
_SIGNS = {
    "adminer": "/usr/share/adminer",
    "apt-utils": "apt-ftparchive",
    "aria2": "aria2c",
    "avahi-utils": "avahi-browse",
    "bind9-dnsutils": "dig",
    "cgit": "/usr/lib/cgit/cgit.cgi",
    "chrony": "chronyd",
    "coturn": "turnserver",
    "dbus": "dbus-daemon",
    "default-jdk-headless": "javac",
    "dokuwiki": "/usr/share/dokuwiki",
    "dovecot-imapd": "/usr/lib/dovecot/imap",
    "dovecot-pop3d": "/usr/lib/dovecot/pop3",
    "golang-go": "go",
    "iproute2": "ip",
    "iputils-ping": "ping",
    "krb5-user": "kinit",
    "ldap-utils": "ldapsearch",
    "libapache2-mod-php": "/usr/lib/apache2/modules/libphp*.so",
    "libmemcached-tools": "memccp",
    "libnss3-tools": "certutil",
    "libsasl2-modules-gssapi-mit": "/usr/lib/*/sasl2/libgssapiv2.so",
    "libwww-perl": "lwp-request",
    "mariadb-server": "mariadbd",
    "mosquitto-clients": "mosquitto_pub",
    "nginx-light": "nginx",
    "nodejs": "node",
    "ntpsec-ntpdig": "ntpdig",
    "openssh-server": "sshd",
    "php-cli": "php",
    "php-curl": "/usr/lib/php/*/curl.so",
    "php-pgsql": "/usr/lib/php/*/pgsql.so",
    "postfix-policyd-spf-python": "policyd-spf",
    "postgresql": "/usr/lib/postgresql/*/bin/initdb",
    "python3-aiohttp": f"{_PYTHON}/aiohttp",
    "python3-distlib": f"{_PYTHON}/distlib",
    "python3-dkim": "dkimsign",
    "python3-django": f"{_PYTHON}/django",
    "python3-doc": "/usr/share/doc/python3/html/index.html",
    "python3-h2": f"{_PYTHON}/h2",
    "python3-httpbin": f"{_PYTHON}/httpbin",
    "python3-httpx": f"{_PYTHON}/httpx",
    "python3-ipykernel": f"{_PYTHON}/ipykernel",
    "python3-pip": f"{_PYTHON}/pip",
    "python3-pip-whl": "/usr/share/python-wheels/pip-*.whl",
    "python3-requests": f"{_PYTHON}/requests",
    "rsyslog": "rsyslogd",
    "samba-ad-dc": "/usr/lib/*/samba/ldb/samba_dsdb.so",
    "samba-ad-provision": "/usr/share/samba/setup/ad-schema",
    "snmp": "snmpwalk",
    "tigervnc-standalone-server": "Xtigervnc",
    "tigervnc-tools": "tigervncpasswd",
    "tigervnc-viewer": "xtigervncviewer",
    "tinyproxy-bin": "tinyproxy",
    "util-linux": "unshare",
}
"""A program or a path that shows a package is there, where it has no program of its own name."""


def missing(packages: Iterable[str]) -> list[str]:
    return [package for package in packages if not _is_there(_SIGNS.get(package, package))]


def _is_there(sign: str) -> bool:
    if sign.startswith("/"):
        return any(Path("/").glob(sign[1:]))
    return shutil.which(sign, path=PATH) is not None
