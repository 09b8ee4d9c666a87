"""Machines watching machines."""

import json
from shlex import quote

from training.recording import words
from training.recording.browsers import CHROMIUM, WINDOWS, chromium
from training.recording.host import WORK, Host, write
from training.recording.lab import Lab
from training.recording.scene import scene
from training.recording.web_servers import nginx

PROMETHEUS = "prometheus prometheus-node-exporter"
QUERIES = (
    "up",
    'up{job="node"} == 0 or absent(up)',
    'rate(node_cpu_seconds_total{mode!="idle"}[5m])',
    "sum by (instance) (node_load1) > 0.5",
    '100 * (1 - node_memory_MemAvailable_bytes / node_memory_MemTotal_bytes{instance=~".*:9100"})',
    "histogram_quantile(0.95, sum(rate(prometheus_http_request_duration_seconds_bucket[5m])) by (le))",
    "topk(5, count by (__name__) ({__name__=~'node_.+'}))",
    "node_load5 and on(instance) up == 1",
    'increase(node_network_receive_bytes_total{device!~"lo|veth.*"}[1h] offset 1d)',
    "time() - process_start_time_seconds < 3600",
)


def _start_prometheus(lab: Lab, remote_write: list[dict[str, object]]) -> Host:
    nodes = [lab.inside("app1.corp.example"), lab.inside("app2.corp.example"), lab.outside("vps-4127.hostwerk.net")]
    collectors = " ".join(f"--collector.{name}" for name in ("disable-defaults", "cpu", "loadavg", "meminfo", "netdev"))
    for node in nodes:
        node.serve(f"prometheus-node-exporter {collectors}", 9100)
    targets = [f"{nodes[0].name}:9100", f"{nodes[1].address}:9100", f"{nodes[2].name}:9100"]
    settings = {
        "global": {"scrape_interval": "2s"},
        "scrape_configs": [{"job_name": "node", "static_configs": [{"targets": targets}]}],
        "remote_write": remote_write,
    }
    host = lab.inside("prometheus.corp.example")
    server = host.start(f"prometheus --config.file {write('prometheus.yml', json.dumps(settings))}")
    server.wait_for_words("Server is ready")
    return host


@scene("train", PROMETHEUS)
def prometheus(lab: Lab) -> None:
    """Scraping, writing to a service outside, and queries from the command line."""
    service = lab.outside("metrics-eu1.graphbarn.io")
    receiver = service.start(
        f"prometheus --config.file /dev/null --storage.tsdb.path {WORK}/received --web.enable-remote-write-receiver"
    )
    receiver.wait_for_words("Server is ready")
    url = f"http://{service.name}:9090"
    host = _start_prometheus(lab, [{"url": f"{url}/api/v1/write", "queue_config": {"batch_send_deadline": "1s"}}])
    receiver.wait_until(lambda: "=> 1" in lab.desk.run(f"sleep 1; promtool query instant {url} up"))
    for query in QUERIES:
        lab.desk.run(f"""
            promtool query instant http://{host.name}:9090 {quote(query)}
            promtool query range http://{host.address}:9090 {quote(query)}
        """)


@scene("train", f"{CHROMIUM} {PROMETHEUS}")
def chromium_prometheus(lab: Lab) -> None:
    host = _start_prometheus(lab, [])
    for server, queries in (host.name, QUERIES[:5]), (host.address, QUERIES[5:]):
        with chromium(lab, WINDOWS) as browser:
            for query in queries:
                browser.visit(f"http://{server}:9090/classic/graph")
                browser.expect("[name=expr]")
                browser.fill({"expr": query})
                browser.click("[name=submit]")
                browser.expect(".eval_stats:not(:empty)")
                browser.visit(browser.evaluate("location.href").replace("tab=1", "tab=0"))
                browser.expect(".eval_stats:not(:empty)")
            for page in "targets", "alerts", "status", "config":
                browser.follow(f"a[href$='/{page}']")


@scene("evaluate", "haproxy nginx-light prometheus")
def haproxy(lab: Lab) -> None:
    """Health checks of four kinds, and requests passed on. The client is Prometheus' promtool."""
    backends = [lab.inside(f"web{number}.corp.example") for number in (1, 2)]
    answer = """default_type application/json; return 200 '{"status":"success","data":["eu","us"]}';"""
    for backend in backends:
        nginx(lab, backend, {backend.name: lab.authority.self_signed(backend.name)}, answer)
    first, second = (backend.address for backend in backends)
    balancer = lab.inside("lb.corp.example")
    credentials = lab.authority.issue(balancer.name)
    balancer.run(f"cat {credentials.chain} {credentials.key} > balancer.pem")
    configuration = write(
        "haproxy.cfg",
        f"""
        global
            maxconn 100
        defaults
            mode http
            timeout connect 5s
            timeout client 30s
            timeout server 30s
            option forwardfor
            option http-server-close
        listen site
            bind :80
            bind :443 ssl crt {WORK}/balancer.pem alpn h2,http/1.1
            option httpchk
            server one {first}:8080 check inter 1s
            server two {second}:8443 check inter 1s ssl verify none
        backend api
            option httpchk GET /healthz
            server one {first}:3000 check inter 1s
        backend plain
            server two {second}:80 check inter 1s
        """,
    )
    balancer.serve(f"haproxy -db -f {configuration}", 80)
    for label in ("job", "instance", "region", "__name__") * 3:
        for scheme in "http", "https":
            lab.desk.run(f"promtool query labels {scheme}://{balancer.name} {label}; sleep 0.2")


@scene("evaluate", "snmpd snmp")
def snmp(lab: Lab) -> None:
    for agent in lab.inside("switch-3f.corp.example"), lab.outside("rtr1.branch-leeds.net"):
        configuration = write(
            f"{agent.name}.conf",
            """
            rocommunity n0c-read
            createUser monitor SHA granite-orchard AES willow-lantern
            rouser monitor priv
            sysLocation Rack 2, third floor
            """,
        )
        agent.serve(f"snmpd -f -Lo -C -c {configuration} udp:161", 161)
        for access in "-v1 -c n0c-read", "-v2c -c n0c-read":
            lab.desk.run(f"snmpwalk {access} {agent.name} 1.3.6.1.2.1.1")
        version_3 = "-v3 -l authPriv -u monitor -a SHA -A granite-orchard -x AES -X willow-lantern"
        for access in ("-v2c -c n0c-read", version_3) * 3:
            lab.desk.run(f"""
                snmpget {access} {agent.address} 1.3.6.1.2.1.1.3.0
                snmpbulkwalk {access} {agent.name} 1.3.6.1.2.1.2.2
            """)


@scene("train", "rsyslog")
def syslog(lab: Lab) -> None:
    for host, port in (lab.inside("logs.corp.example"), 514), (lab.outside("logs4.trailkeep.com"), 28417):
        received = WORK / f"syslog-{port}.txt"
        configuration = write(
            f"rsyslog-{port}.conf",
            f"""
            module(load="imudp")
            module(load="imtcp")
            input(type="imudp" port="{port}")
            input(type="imtcp" port="{port}")
            *.* {received}
            """,
        )
        server = host.serve(f"rsyslogd -n -iNONE -f {configuration}", port)
        for form in ("--udp --rfc3164", "--udp --rfc5424", "--tcp --rfc3164", "--tcp --octet-count") * 3:
            lines = [f"search {text!r} took {lab.random.randrange(900)} ms" for text in lab.some(words.SEARCHES, 4)]
            lab.desk.run(f"logger {form} -n {host.name} -P {port} -t shop -p local0.info", "\n".join(lines))
        server.wait_until(received.exists)
