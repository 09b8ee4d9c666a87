"""Says what the sensor could not see, and so what verdicts may lack."""

from pathlib import Path

from zeekml.output.logs import Logs
from zeekml.output.outcome import Tally
from zeekml.output.rows import ScanRow, Time

NOTABLE = 0.1
"""Any capture has a few connections with a packet missing. From this share on, it is the sensor's view."""


def record(tally: Tally, warnings: list[str], folder: Path) -> None:
    """Without this log, a scan that could see nothing would leave the same logs as one that found nothing."""
    logs, first = Logs(folder), min(tally.first, tally.last)
    try:
        logs.append([ScanRow(Time(tally.last), Time(first), tally.seen, tally.scored, tally.windows, warnings)])
    finally:
        logs.close()


def of_capture(tally: Tally) -> list[str]:
    """Warnings about a whole capture."""
    warnings = []
    if not tally.seen:
        warnings.append("the capture holds no IP connections")
    if tally.payload_cut and not tally.scored:
        warnings.append("the capture holds headers only, so no payload was scored")
    elif tally.payload_cut:
        warnings.append(f"no payload was scored for {tally.payload_cut:,} connections, which have headers only")
    if tally.unreadable:
        warnings.append(f"{tally.unreadable:,} connections have no packet with readable headers")
    if tally.missing_scores:
        warnings.append(f"{tally.missing_scores:,} sessions or windows have no score: the model gave NaN or infinity")
    return warnings + list(blind_spots(tally, is_live=False).values())


def blind_spots(tally: Tally, is_live: bool = True) -> dict[str, str]:
    """Warnings by their kind, for a live sensor too. Of a capture, headers without payload are told already."""
    found = {}
    answered, with_payload = tally.one_sided + tally.two_sided, tally.scored + tally.payload_cut
    if tally.one_sided > NOTABLE * answered:
        found["one-sided"] = (
            f"the traffic is one-sided: {tally.one_sided:,} of {answered:,} answered connections show one direction "
            "only, and were judged without the bytes of the answer"
        )
    cut_short = tally.cut_short + tally.payload_cut
    if cut_short > NOTABLE * with_payload and (tally.cut_short or is_live):
        found["cut short"] = (
            f"packets are cut short in {cut_short:,} of {with_payload:,} connections with payload, so attacks can be "
            "missed; capture whole packets"
        )
    return found
