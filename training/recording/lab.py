"""The network of one scene. It has no route to anywhere else.

    desk ──────────┐
    inside hosts ──┴─ lan ─ gateway and resolver ─ wan ── outside hosts

The capture is taken on ``lan``.
"""

import ipaddress
import random
from collections.abc import Sequence
from typing import TypeVar

from training.recording.certificates import Authority
from training.recording.host import Host
from training.recording.resolver import Resolver

T = TypeVar("T")

OUTSIDE_NETWORKS = ("198.51.100.0/24", "203.0.113.0/24", "198.18.0.0/15")
"""Reserved for documentation and benchmarks."""
WAN_GATEWAY = "192.0.2.1"
NO_OFFLOADS = "tx off tso off gso off gro off"


class Lab:
    def __init__(self, name: str, kept_back: bool) -> None:
        self.random = random.Random(name)
        self._kept_back = kept_back
        self._taken: set[str] = set()
        subnet = self.random.randrange(1, 250)
        self.lan = self.random.choice([f"10.20.{subnet}.0/24", f"172.22.{subnet}.0/24", f"192.168.{subnet}.0/24"])
        self.gateway = self._make_gateway()
        self.desk = Host(None, self._free_address(self.lan), "desk.corp.example")
        """Where the clients run, and the scene's own Python."""
        self._plug(self.desk, "lan", [f"{self.desk.address}/24"], self.gateway.address)
        self.dns = Resolver(self.gateway)
        self.dns.add_hosts({self.desk.name: self.desk.address})
        self.authority = Authority(self.random)

    def inside(self, *names: str) -> Host:
        """A new host on the desk's network, with one address for all its names."""
        host = self._make_host(self._free_address(self.lan), names[0])
        self._plug(host, "lan", [f"{host.address}/24"], self.gateway.address)
        self.dns.add_hosts(dict.fromkeys(names, host.address))
        return host

    def outside(self, *names: str) -> Host:
        """A new host beyond the gateway, with an address for each name."""
        addresses = {name: self._free_address(self.random.choice(OUTSIDE_NETWORKS)) for name in names}
        host = self._make_host(addresses[names[0]], names[0])
        self._plug(host, "wan", [f"{address}/32" for address in addresses.values()], WAN_GATEWAY)
        self.dns.add_hosts(addresses, cdn=self.random)
        return host

    def share(self, items: Sequence[T]) -> list[T]:
        """A third of the items for the scenes kept back, and the others for the rest, so that none is in both."""
        return [item for index, item in enumerate(items) if (index % 3 == 2) == self._kept_back]

    def some(self, items: Sequence[T], count: int) -> list[T]:
        """Up to ``count`` different items of this scene's share."""
        share = self.share(items)
        return self.random.sample(share, min(count, len(share)))

    def one(self, items: Sequence[T]) -> T:
        return self.random.choice(self.share(items))

    def _free_address(self, network: str) -> str:
        addresses = ipaddress.ip_network(network)
        while True:
            address = addresses[self.random.randrange(addresses.num_addresses)]
            if 1 < address.packed[-1] < 255 and str(address) not in self._taken:
                self._taken.add(str(address))
                return str(address)

    def _make_host(self, address: str, name: str) -> Host:
        Host().run(f"ip netns add {name}")
        return Host(name, address, name)

    def _make_gateway(self) -> Host:
        gateway = self._make_host(str(ipaddress.ip_network(self.lan)[1]), "gateway")
        gateway.run(f"""
            ip link set lo up
            for bridge in lan wan; do
                ip link add name $bridge up type bridge mcast_snooping 0
                ethtool -K $bridge {NO_OFFLOADS}
            done
            ip link set lan address {self._hardware_address()}
            ip link set wan address {self._hardware_address()}
            ip address add {gateway.address}/24 dev lan
            ip address add {WAN_GATEWAY}/32 dev wan
            for network in {" ".join(OUTSIDE_NETWORKS)}; do ip route add $network dev wan; done
            echo 1 > /proc/sys/net/ipv4/ip_forward
        """)
        return gateway

    def _hardware_address(self) -> str:
        return "52:54:00:" + self.random.randbytes(3).hex(":")

    def _plug(self, host: Host, bridge: str, addresses: list[str], router: str) -> None:
        port = f"port{len(self._taken)}"
        self.gateway.run(f"""
            ip link add name {port} up master {bridge} type veth peer name eth0 netns {host.namespace or 1}
            ethtool -K {port} {NO_OFFLOADS}
        """)
        host.run(f"""
            ethtool -K eth0 {NO_OFFLOADS}
            ip link set lo up
            ip link set eth0 address {self._hardware_address()} up
            for address in {" ".join(addresses)}; do ip address add $address dev eth0; done
            ip route add default via {router} dev eth0 onlink
        """)
