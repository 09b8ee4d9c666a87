"""Gives each connection of the training captures a label, a doubt about that label, and a weight."""

import ipaddress
import re
from dataclasses import dataclass, fields

import numpy as np

from training.data.corpus import Extracted
from training.data.weights import alike
from training.traffic.corpus import SCENES, SESSIONS
from zeekml.evaluation.labels import BENIGN, VOLUME_ATTACKS
from zeekml.features.flow import COLUMN
from zeekml.features.protocols.service import identify

MAX_PER_CAPTURE = 600
FOLDS = 4

# What an infected or attacked machine does anyway.
_HOUSEKEEPING_PORTS = (67, 68, 123, 137, 138, 546, 547, 1900, 3702, 5353, 5355)
_HOUSEKEEPING_NAMES = re.compile(
    r"(^|\.)(microsoft|windowsupdate|msftncsi|msftconnecttest|windows|live|bing|msn|office|msedge|skype|google"
    r"|gstatic|googleapis|mozilla|firefox|digicert|verisign|360|qq|baidu|ubuntu)\.(com|net|org|cn)$"
    r"|^(ocsp|crl|wpad|isatap|_ldap)\b|\.(arpa|local|localdomain|lan)$"
)


@dataclass(frozen=True)
class SessionSet:
    """One row per connection."""

    image: np.ndarray
    packets: np.ndarray
    flow: np.ndarray
    facts: np.ndarray
    length: np.ndarray
    category: np.ndarray
    """That of its capture, which is what evaluation goes by."""
    pure: np.ndarray
    housekeeping: np.ndarray
    """Part of an attack capture, but taken as ordinary in training."""
    service: np.ndarray
    server: np.ndarray
    capture: np.ndarray
    group: np.ndarray
    hosts: np.ndarray
    exported: np.ndarray

    def __len__(self) -> int:
        return len(self.length)

    def take(self, rows: np.ndarray) -> "SessionSet":
        return SessionSet(*(getattr(self, column.name)[rows] for column in fields(self)))

    @property
    def inputs(self) -> dict[str, np.ndarray]:
        return {"image": self.image, "packets": self.packets, "flow": self.flow, "facts": self.facts}

    @property
    def attack(self) -> np.ndarray:
        return (self.category != BENIGN) & ~self.housekeeping

    @property
    def generated(self) -> np.ndarray:
        return self.group == SESSIONS

    def benign_weights(self) -> np.ndarray:
        """For false-positive rates: no group counts as more than 1,500 connections, and other rows count nothing."""
        benign = (self.category == BENIGN) & ~self.generated
        return benign * np.minimum(1, 1500 / alike(self.group, benign))

    def weights(self, generated_share: float) -> np.ndarray:
        """The chance of drawing each row. Large captures and groups count for more, but far less than their size."""
        weights = alike(self.capture, self.attack) ** np.where(self.attack, -0.85, -0.4)
        # A mixed capture is a bag with one label. The services that attacks use are likely to be the attack.
        likely = np.where(self.category == "lateral", np.isin(self.service, ("smb", "dce_rpc")), self.service == "http")
        weights *= np.where(self.attack & ~self.pure, np.where(likely, 0.5, 0.1), 1)
        for columns, power in (((self.group, self.attack), -0.4), ((self.service, self.attack), -0.3)):
            weights *= alike(*columns, weights=weights) ** power
        # Otherwise malware, which has most captures, would crowd out the other attacks.
        weights *= np.where(self.attack, alike(self.category, self.attack, self.generated, weights=weights) ** -0.4, 1)
        for attack, share in ((True, 0.3), (False, 0.7)):
            for generated, part in ((True, generated_share), (False, 1 - generated_share)):
                rows = (self.attack == attack) & (self.generated == generated)
                weights[rows] *= share * part / max(weights[rows].sum(), 1e-12)
        return weights / weights.sum()


def session_set(corpus: list[Extracted], per_capture: int = MAX_PER_CAPTURE) -> SessionSet:
    """Scans, floods and brute force are left to the window model."""
    parts = [
        _rows(number, extracted, per_capture)
        for number, extracted in enumerate(corpus)
        if extracted.capture.category not in VOLUME_ATTACKS
        and extracted.capture.group != SCENES
        and len(extracted.lengths)
    ]
    return SessionSet(*map(np.concatenate, zip(*parts, strict=True)))


def _rows(number: int, extracted: Extracted, limit: int) -> tuple[np.ndarray, ...]:
    capture, inputs = extracted.capture, extracted.inputs
    rows = np.sort(np.random.default_rng(number).permutation(len(extracted.lengths))[:limit])
    services, servers, housekeeping = [], [], []
    for row in rows.tolist():
        protocol, ports = int(inputs["flow"][row, COLUMN["Protocol"]]), tuple(extracted.ports[row].tolist())
        service = identify(inputs["image"][row].tobytes()[: extracted.lengths[row]], protocol, ports)
        services.append(service.name or str(protocol))
        servers.append(service.server_name())
        disguised_as_ordinary = capture.pure and service.name == "http"
        housekeeping.append(
            ports[1] in _HOUSEKEEPING_PORTS
            or ipaddress.ip_address(extracted.hosts[row, 1].decode()).is_multicast
            or bool(_HOUSEKEEPING_NAMES.search(service.server or "") and not disguised_as_ordinary)
        )
    return (
        inputs["image"][rows], inputs["packets"][rows], inputs["flow"][rows], inputs["facts"][rows],
        extracted.lengths[rows],
        np.full(len(rows), capture.category), np.full(len(rows), capture.pure),
        np.array(housekeeping) & (capture.category != BENIGN), np.array(services), np.array(servers, object),
        np.full(len(rows), number), np.full(len(rows), capture.group),
        extracted.hosts[rows], extracted.exported[rows],
    )  # fmt: skip


def folds(data: SessionSet) -> np.ndarray:
    """Each row's fold: whole groups, spread so that folds have like shares of benign rows and of attack captures.

    Generated rows are in no fold, so they are always trained on and never scored.
    """
    groups, group_of = np.unique(data.group, return_inverse=True)
    real, benign = ~data.generated, data.category == BENIGN
    attack_captures = (real & ~benign) / alike(data.capture) * np.where(data.pure, 1, 0.3)
    sizes = np.array([np.bincount(group_of, part) / max(part.sum(), 1) for part in (real & benign, attack_captures)]).T
    load, fold_of = np.zeros((FOLDS, 2)), np.zeros(len(groups), int)
    for group in np.argsort(-sizes.sum(1), kind="stable"):
        fold_of[group] = np.argmin(load @ sizes[group])
        load[fold_of[group]] += sizes[group]
    return np.where(real, fold_of[group_of], -1)
