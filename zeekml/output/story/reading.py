"""Makes cases from notice.log and zeekml's own logs."""

from collections import defaultdict
from collections.abc import Container
from functools import partial
from pathlib import Path

from zeekml.detectors.signals import SOURCE
from zeekml.errors import ZeekMLError
from zeekml.output.columns import from_log, read_time
from zeekml.output.read import Row, find_logs, parsed_rows, progress_of
from zeekml.output.rows import DETECTIONS, PATHS, ConnectionRow, IncidentRow, NoticeRow, WindowRow, sub_keys
from zeekml.output.story.cases import Case, Docket, Notice, Step, share_room, urgency
from zeekml.output.story.connections import Connection, flagged_connection, plain_address
from zeekml.output.story.unlogged import cases_of_connections, cases_of_notices
from zeekml.sensors.logs.find import CONN


def check_has_logs(paths: list[Path]) -> None:
    if not any(find_logs(paths, name) for name in PATHS.values()):
        hint = "; run `zeekml scan` on Zeek's logs first, and name its --out" * bool(find_logs(paths, CONN))
        raise ZeekMLError(f"no notice.log or zeekml logs in {', '.join(map(str, paths))}{hint}")


def read_notices(paths: list[Path]) -> list[Notice]:
    """All of zeekml's, each once, in order of time."""
    distinct = {notice[:3]: notice for notice in parsed_rows(paths, PATHS[NoticeRow], _notice)}
    return sorted(distinct.values(), key=lambda notice: notice[:3])


def read_cases(paths: list[Path], notices: list[Notice], wanted: Container[str] | None = None) -> list[Case]:
    """The most urgent first. With ``wanted``, only the incidents with those ids."""
    by_id = _logged(paths)
    unlogged = []
    for notice in notices:
        if case := by_id.get(sub_keys(notice.sub).get("incident", "")):
            case.notices.append(notice)
        elif notice.note in DETECTIONS:
            unlogged.append(notice)
    cases = [*by_id.values(), *cases_of_notices(unlogged)]
    share_room(cases)

    docket, strays = Docket(cases), []
    for connection in parsed_rows(paths, PATHS[ConnectionRow], flagged_connection):
        if not (case := _case_of(connection, docket)):
            strays.append(connection)
        elif wanted is None or case.row.incident in wanted:
            case.add(connection)
    for window in dict.fromkeys(parsed_rows(paths, PATHS[WindowRow], _flagged_window)):
        find = docket.of_source if window.side == SOURCE else docket.of_target
        if case := find(window.host, window.ts):
            case.windows.append(window)
    cases += cases_of_connections(strays)
    return sorted((case for case in cases if wanted is None or case.row.incident in wanted), key=urgency)


def _logged(paths: list[Path]) -> dict[str, Case]:
    histories: dict[str, list[IncidentRow]] = defaultdict(list)
    for row in parsed_rows(paths, PATHS[IncidentRow], _incident):
        if row not in histories[row.incident]:
            histories[row.incident].append(row)
    return {id: Case(sorted(rows, key=progress_of)) for id, rows in histories.items()}


def _case_of(connection: Connection, docket: Docket) -> Case | None:
    """Without a handshake, Zeek may have taken the host for the responder."""
    find = partial(docket.of_source, time=connection.start, vlan=connection.vlan, client=connection.client)
    if case := find(connection.source):
        return case
    case = find(connection.target)
    if not case or not any(cover.target == connection.source for cover in case.covers):
        return None
    connection.turn_round()
    return case


def _incident(cells: Row) -> IncidentRow:
    row = from_log(IncidentRow, cells)
    # What is wrong with these is to be told now, with the name of its file.
    plain_address(row.host or "::")
    for step in row.steps or ():
        Step.of(step)
    return row


def _flagged_window(cells: Row) -> WindowRow | None:
    return from_log(WindowRow, cells) if cells["flagged"] in ("T", True) else None


def _notice(cells: Row) -> Notice | None:
    module, _, note = str(cells["note"]).partition("::")
    if module != "ZeekML":
        return None
    src, dst = (plain_address(cells[name]) if name in cells else None for name in ("src", "dst"))
    port = f"{int(cells['id.resp_p'])}/{cells['proto']}" if cells.get("proto") in ("tcp", "udp") else ""
    msg, sub = str(cells.get("msg", "")), str(cells.get("sub", ""))
    score = float(sub_keys(sub).get("score", 0))
    return Notice(read_time(cells["ts"]), note, msg, sub, src, dst, port, int(cells.get("n", 0)), score)
