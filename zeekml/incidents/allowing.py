"""``zeekml allow``: from logged incidents to rules in an allow-list."""

import datetime
from collections.abc import Iterator
from pathlib import Path

from zeekml.errors import ZeekMLError
from zeekml.incidents.allowlist import AllowList
from zeekml.incidents.phrases import counted
from zeekml.incidents.rules import Rule, parse_rule
from zeekml.output.read import read_incidents
from zeekml.output.rows import CLOSED, IncidentRow
from zeekml.output.summary import headline
from zeekml.output.terminal import printable

MAX_LISTED = 20


def allow(logs: Path, wanted: list[str], allowlist: Path | None, until: str | None, comment: str) -> Iterator[str]:
    """Yields what to tell the user. Nothing is written unless all is well."""
    incidents = read_incidents([logs])
    chosen = [_find(incidents, name, logs) for name in dict.fromkeys(wanted)]
    existing = AllowList.load(allowlist) if allowlist and allowlist.exists() else AllowList()
    rules = {incident.incident: [_rule(text, until) for text in incident.rules] for incident in chosen}
    for incident in chosen:
        if any(rule.until <= incident.first_ts for rule in rules[incident.incident]):
            raise ZeekMLError(f"{until} is before {incident.incident} began, so the rules would not cover it")

    lines, known, all_rules = [], list(existing.rules), [rule for some in rules.values() for rule in some]
    for incident in chosen:
        new = []
        for rule in rules[incident.incident]:
            is_narrower = any(other.includes(rule) and not rule.includes(other) for other in all_rules)
            if not is_narrower and not any(old.includes(rule) for old in known):
                new.append(rule)
                known.append(rule)
        lines += [_comment(incident, comment), *(rule.text for rule in new)] if new else []
    if allowlist and lines:
        _append(allowlist, lines)

    yield from lines or [f"{allowlist} already covers this; it was left as it is"]
    yield from _effects(all_rules, list(incidents.values()))
    for incident in chosen:
        if incident.state != CLOSED:
            yield f"{incident.incident} is still open; what it has added since its last row may need more rules"
    if lines:
        yield f"appended to {allowlist}" if allowlist else "nothing was written; name the file in --allow-list"


def _find(incidents: dict[str, IncidentRow], name: str, logs: Path) -> IncidentRow:
    if not incidents:
        raise ZeekMLError(f"{logs} has no zeekml_incident.log")
    if (bare := name.strip().removeprefix("incident=")) not in incidents:
        raise ZeekMLError(f"{logs} has no incident {name!r}; it has {counted(len(incidents), 'other')}")
    return incidents[bare]


def _rule(text: str, until: str | None) -> Rule:
    try:
        rule = parse_rule(f"{text} until={until.strip()}" if until else text)
    except ValueError as error:
        raise ZeekMLError(f"no rule can be made: {error}") from error
    if rule is None:
        raise ZeekMLError("the log has an empty rule")
    return rule


def _comment(incident: IncidentRow, comment: str) -> str:
    what = f"{incident.incident}, {' and '.join(incident.labels)}, {headline(incident)}"
    return printable(f"# {what}; allowed on {datetime.date.today()}{f': {comment}' * bool(comment)}")


def _append(path: Path, lines: list[str]) -> None:
    """The file's last line may lack its end, so a blank line comes first."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a", encoding="utf-8") as file:
        file.write("\n" * bool(file.tell()) + "".join(f"{line}\n" for line in lines))


def _effects(rules: list[Rule], incidents: list[IncidentRow]) -> Iterator[str]:
    by_share: dict[bool, list[IncidentRow]] = {True: [], False: []}
    for incident in incidents:
        own = (_rule(text, None) for text in incident.rules)
        covered = [any(rule.includes(each, incident.first_ts) for rule in rules) for each in own]
        if any(covered):
            by_share[all(covered)].append(incident)
    for is_whole, silenced in by_share.items():
        if silenced:
            what = counted(len(silenced), "incident")
            yield f"in these logs, the rules would silence {what if is_whole else f'part of {what}'}:"
        for row in silenced[:MAX_LISTED]:
            yield f"  {row.incident}  {row.severity}  {counted(row.connections, 'connection')}  {row.reason}"
        if len(silenced) > MAX_LISTED:
            yield f"  and {len(silenced) - MAX_LISTED:,} more"
