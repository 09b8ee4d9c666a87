"""A small web of downloads and APIs, and the requests that scripts make to it."""

import json
import uuid
from dataclasses import dataclass
from urllib.parse import quote, urlencode

from training.recording import content, words
from training.recording.lab import Lab
from training.recording.web_servers import HTTP_PORTS, HTTPS_PORTS, nginx, public_nginx

PACKAGES = f"nginx-light gunicorn python3-httpbin {content.PACKAGES}"

READ_PATHS = (
    "/api/v1/items /v2/search /rest/api/2/issue /api/status /search.php /v1/forecast /feed/latest.json "
    "/cgi-bin/lookup.cgi /api/v4/projects /services/Catalog.aspx /api/update/check /index.php"
).split()
WRITE_PATHS = (
    "/api/v1/events /v1/messages /hooks/build /api/orders /contact.php /v2/metrics /api/heartbeat /rest/notes "
    "/services/Stock.asmx"
).split()


@dataclass(frozen=True)
class Errand:
    method: str
    url: str
    content_type: str = ""
    body: str = ""

    @property
    def line(self) -> str:
        """As the client programs read it."""
        return f"{self.method}\t{self.url}\t{self.content_type}\t{self.body}\n"


class Web:
    """Outside sites of both kinds of name, and one inside. Paths that are not downloads go to httpbin."""

    def __init__(self, lab: Lab) -> None:
        self._lab = lab
        locations = f"""
            root {content.make_downloads(lab)};
            location / {{ try_files $uri @application; }}
            location = /latest {{ return 302 /{lab.one(list(content.DOWNLOADS))}; }}
            location = /healthz {{ return 204; }}
            location @application {{
                rewrite ^ /anything$uri break;
                proxy_pass http://unix:/run/httpbin.socket;
            }}
        """
        inside = lab.inside(lab.one(words.INSIDE))
        httpbin = inside.start("gunicorn --bind unix:/run/httpbin.socket httpbin:app")
        names = lab.some(words.WELL_KNOWN, 6) + lab.some(words.LITTLE_KNOWN, 7)
        public_nginx(lab, names, locations)
        nginx(lab, inside, {inside.name: lab.authority.issue(inside.name)}, locations)
        httpbin.wait_for_words("Booting worker")
        self._names = names + [inside.name] * 4

    def errands(self, count: int) -> list[Errand]:
        kinds = (self.download, self._query, self._query, self._submission, self._submission)
        return [self._lab.random.choice(kinds)() for _ in range(count)]

    def download(self) -> Errand:
        path = self._lab.random.choice([*self._lab.share(list(content.DOWNLOADS)), "latest"])
        return Errand("GET", f"{self.origin()}/{path}")

    def origin(self) -> str:
        """Well-known sites keep to the usual ports and their names. Others sometimes don't."""
        chance = self._lab.random
        name = chance.choice(self._names)
        scheme, ports = chance.choice((("http", HTTP_PORTS), ("https", HTTPS_PORTS)))
        if name in words.WELL_KNOWN:
            return f"{scheme}://{name}"
        bare_share = 0.5 if name in words.INSIDE else 0.1
        if scheme == "http" and chance.random() < bare_share:
            name = self._lab.dns.addresses[name]
        return f"{scheme}://{name}:{chance.choice(ports[1:])}" if chance.random() < 0.3 else f"{scheme}://{name}"

    def _query(self) -> Errand:
        chance = self._lab.random
        path = self._lab.one(READ_PATHS)
        targets = (
            f"{path}?{urlencode(self._fields())}",
            f"{path}?{urlencode(self._fields(), quote_via=quote)}",
            f"{path}?q={quote(self._lab.one(words.SEARCHES), safe='')}",
            path if "." in path else f"{path}/{self._identifier()}",
            "/healthz",
        )
        return Errand("GET", self.origin() + chance.choice(targets))

    def _submission(self) -> Errand:
        chance = self._lab.random
        fields = self._fields() | {chance.choice(("text", "comment", "message")): self._lab.one(words.PARAGRAPHS)}
        reading = {"host": "desk", "uptime": chance.randrange(10**6), "load": [round(chance.random(), 2)] * 3}
        order = f"<id>{self._identifier()}</id><quantity>{chance.randrange(1, 90)}</quantity>"
        method, content_type, body = chance.choice(
            (
                ("POST", "application/x-www-form-urlencoded", urlencode(fields)),
                ("POST", "application/json", json.dumps(fields)),
                ("POST", "application/json", json.dumps(reading)),
                ("PUT", "application/json", json.dumps({"id": self._identifier(), "fields": fields})),
                ("POST", "text/xml", f'<?xml version="1.0" encoding="UTF-8"?><order>{order}</order>'),
            )
        )
        return Errand(method, self.origin() + self._lab.one(WRITE_PATHS), content_type, body)

    def _fields(self) -> dict[str, str]:
        chance = self._lab.random
        fields = {
            chance.choice(("q", "query", "title", "name")): self._lab.one(words.SEARCHES),
            "page": str(chance.randrange(1, 30)),
            "sort": chance.choice(("-created", "name asc", "price,desc")),
            "since": f"2024-{chance.randrange(1, 13):02}-14T08:30:00+01:00",
            "filter[status]": chance.choice(("open", "open|pending", "in(new,paid)")),
            "api_key": chance.randbytes(16).hex(),
            "version": f"{chance.randrange(9)}.{chance.randrange(20)}.1",
            "return_to": f"https://{chance.choice(self._names)}/account?tab=orders",
        }
        return dict(chance.sample(list(fields.items()), chance.randint(1, 4)))

    def _identifier(self) -> str:
        return str(uuid.UUID(bytes=self._lab.random.randbytes(16), version=4))
