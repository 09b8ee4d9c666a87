"""Matched pairs of web sessions. Only one value tells the attack from the ordinary one, so nothing else is a clue."""

import json
from random import Random
from urllib.parse import quote, quote_plus

from training.traffic import messages, text
from training.traffic.packets import Turn
from training.traffic.sessions import Session
from training.traffic.values import attack_value, awkward_value

PLACES = ("path", "query", "query", "header", "cookie", "form", "form", "json", "multipart")
_HEADERS = ("X-Forwarded-Host", "X-Api-Version", "X-Requested-With", "X-Client-Name")

Client = tuple[str, list[str]]


def pair(rng: Random) -> tuple[Session, Session]:
    """The ordinary session and the attack. Their Content-Length differs with the value."""
    ordinary = awkward_value(rng) if rng.random() < 0.7 else text.words(rng, 1, 4)
    attack, seed = attack_value(rng), rng.getrandbits(64)
    return _session(Random(seed), ordinary), _session(Random(seed), attack)


def _session(rng: Random, value: str) -> Session:
    """What is drawn from ``rng`` does not depend on the value."""
    client = rng.choice((messages.browser, messages.browser, messages.tool))(rng)
    host = rng.choice((text.host_name, text.host_name, text.address, text.private_address))(rng)
    turns: list[Turn] = []
    for _ in range(rng.choice((0, 0, 0, 1, 2, 5))):
        turns += (0, messages.request(rng, client, host, _path(rng))), (1, messages.response(rng, messages.page(rng)))
    request = _request(rng, client, host, value)
    answer = messages.response(rng, messages.page(rng), status=rng.choice((200, 200, 200, 302, 403, 404, 500)))
    return Session(rng.choice((80, 80, 80, 8080, 8000)), [*turns, (0, request), (1, answer)])


def _path(rng: Random) -> str:
    return f"/{text.words(rng, 1, 3, '/')}{rng.choice(('', '', '.php', '.jsp', '.aspx'))}"


def _request(rng: Random, client: Client, host: str, value: str) -> bytes:
    place, target, name = rng.choice(PLACES), _path(rng), rng.choice(text.WORDS)
    fields = [(rng.choice(text.WORDS) + "_id", text.token(rng, 1, 12)) for _ in range(rng.randrange(4))]
    fields.insert(rng.randint(0, len(fields)), (name, value))
    escape = rng.choice((quote, quote_plus))
    form = "&".join(f"{field}={escape(content)}" for field, content in fields)
    agent, headers = client
    body, content_type = "", "application/x-www-form-urlencoded"
    if place == "path":
        target = f"/{name}/{quote(value, safe='')}"
    elif place == "query":
        target += f"?{form}"
    elif place == "header":
        headers = [*headers, f"{rng.choice(_HEADERS)}: " + value.replace("\n", "%0a")]
    elif place == "cookie":
        headers = [*headers, f"Cookie: {form.replace('&', '; ')}"]
    elif place == "form":
        body = form
    elif place == "json":
        body, content_type = json.dumps(dict(fields)), "application/json"
    else:
        boundary = f"----{text.token(rng, 16, 30)}"
        body, content_type = _multipart(fields, boundary), f"multipart/form-data; boundary={boundary}"
    has_referer = place != "cookie" and rng.random() < 0.5
    return messages.request(rng, (agent, headers), host, target, body.encode(), content_type, has_referer)


def _multipart(fields: list[tuple[str, str]], boundary: str) -> str:
    part = '--{}\r\nContent-Disposition: form-data; name="{}"\r\n\r\n{}\r\n'
    return "".join(part.format(boundary, name, value) for name, value in fields) + f"--{boundary}--\r\n"
