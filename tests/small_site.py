"""A few days of a small site, with what is usual there and what is not."""

from random import Random

from tests import tiny
from tests.attempts import probe, ssh
from tests.support import get, visit
from training.traffic.outbound.parts import connection, tls
from training.traffic.packets import EPOCH, write_pcap

DAY = 86_400
ODD_APP, POPULAR = ("sync.quietmeadowledger.com", "45.1.1.1"), ("www.google.com", "142.250.1.1")
OLD_EVIL, NEW_EVIL = ("gate.velvetotterbridge.net", "45.2.2.2"), ("gate.copperfinchvalley.net", "45.3.3.3")
MANAGER, MONITOR, INFECTED_BEFORE, CALLING_BEFORE = "10.1.9.1", "10.1.9.2", "10.1.9.3", "10.1.9.4"
STAFF = [f"10.1.0.{number}" for number in range(1, 21)]
ODD_APP_USERS = [f"10.1.1.{number}" for number in range(1, 7)]

BARELY_ENOUGH = 0.975
"""The session threshold at which the tiny model's clear mark has a strength of 4.2."""


def at(day, hour):
    """Days are counted from the first midnight."""
    return -EPOCH % DAY + day * DAY + hour * 3600


def day_of(notice):
    return int(notice.ts / 1e6 - EPOCH - at(0, 0)) // DAY


def request(time, host, server, mark=tiny.CLEAR, agent="app/1.0"):
    return visit(time, host, server[1], get(mark, server[0], f"User-Agent: {agent}\r\n"))


def check_ins(time, host, server, count=12, period=240):
    rng, (name, address) = Random(f"{time} {host}"), server
    beats = (connection(rng, time + period * n, host, (address, 443), tls(rng, name, 300, 90)) for n in range(count))
    return [packet for beat in beats for packet in beat]


def sessions(time, host, targets):
    return [packet for n, target in enumerate(targets) for packet in ssh(time + 3 * n, target, host, works=True)]


def polls(time, are_up=True):
    poll = (lambda t, target: visit(t, MONITOR, target, get(b"ok"), 9100)) if are_up else _poll_in_vain
    return [packet for n, target in enumerate(STAFF) for packet in poll(time + n, target)]


def _poll_in_vain(time, target):
    return probe(time, target, 9100, MONITOR)


def usual_day(day):
    packets = sessions(at(day, 2), MANAGER, STAFF[:12]) + polls(at(day, 3))
    for n, host in enumerate(STAFF):
        packets += request(at(day, 9) + 7 * n, host, POPULAR, b"ok", "browser/1.0")
    for n, host in enumerate(ODD_APP_USERS):
        packets += request(at(day, 10) + 7 * n, host, ODD_APP)
    packets += request(at(day, 11), INFECTED_BEFORE, OLD_EVIL, agent="evil")
    return packets + check_ins(at(day, 12), CALLING_BEFORE, ("cdn.amberlanternfield.org", "45.4.4.4"))


def days(folder, numbers, more=()):
    packets = [packet for day in numbers for packet in usual_day(day)]
    return write_pcap(folder / f"days-{numbers[0]}-{numbers[-1]}.pcap", [*packets, *more])
