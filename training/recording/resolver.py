"""Unbound on the gateway. It resolves every name from a root zone of the scene's own."""

import ipaddress
import random
from collections.abc import Mapping

from training.recording.host import WORK, Host, write

CDN_NAMES = ("{site}.edgekey.net", "d{token}.cloudfront.net", "{site}.cdn.cloudflare.net", "{site}.map.fastly.net")
CDN_SHARE = 0.3


class Resolver:
    def __init__(self, gateway: Host) -> None:
        self._gateway = gateway
        self._records = [
            ". 3600 SOA a.root-servers.net. nstld.verisign-grs.com. 1 1800 900 604800 3600",
            ". 3600 NS a.root-servers.net.",
        ]
        self.addresses: dict[str, str] = {}
        """By name, for clients that use an address without looking it up."""
        write("root.zone", "\n".join(self._records) + "\n")
        write(
            "unbound.conf",
            f"""
            server:
                interface: 0.0.0.0
                interface-automatic: yes
                access-control: 0.0.0.0/0 allow
                username: ""
                chroot: ""
                pidfile: ""
                use-syslog: no
                module-config: iterator
                qname-minimisation: no
                unblock-lan-zones: yes
                local-zone: 100.51.198.in-addr.arpa. nodefault
                local-zone: 113.0.203.in-addr.arpa. nodefault
            remote-control:
                control-enable: yes
                control-interface: {WORK}/unbound.socket
            auth-zone:
                name: .
                zonefile: {WORK}/root.zone
                for-downstream: no
            """,
        )
        gateway.serve(f"unbound -d -c {WORK}/unbound.conf", 53)
        write("/etc/resolv.conf", f"nameserver {gateway.address}\nsearch corp.example\n")

    def add(self, *records: str) -> None:
        """Each is a line of a zone file, such as ``example.org. 300 MX 10 mx.example.org.``."""
        self._records += records
        write("root.zone", "\n".join(self._records) + "\n")
        control = f"unbound-control -c {WORK}/unbound.conf"
        self._gateway.run(f"{control} auth_zone_reload .; {control} flush_zone .")

    def add_hosts(self, addresses: Mapping[str, str], cdn: random.Random | None = None) -> None:
        """With ``cdn``, some names lead to their address through a content network's alias, as public names do."""
        self.addresses.update(addresses)
        records = []
        for name, address in addresses.items():
            records.append(f"{ipaddress.ip_address(address).reverse_pointer}. 3600 PTR {name}.")
            if cdn and len(addresses) > 1 and name.count(".") > 1 and cdn.random() < CDN_SHARE:
                alias = cdn.choice(CDN_NAMES).format(site=name, token=cdn.randbytes(6).hex())
                records += [f"{name}. 3600 CNAME {alias}.", f"{alias}. 60 A {address}"]
            else:
                records.append(f"{name}. {cdn.choice((60, 300, 1800, 86400)) if cdn else 3600} A {address}")
        self.add(*records)
