"""nginx, Caddy and Apache, set up as scenes need them."""

from pathlib import Path

from training.recording.certificates import Credentials
from training.recording.host import WORK, Host, write
from training.recording.lab import Lab

HTTP_PORTS = (80, 8080, 8000, 8081, 3000, 9080, 18080)
HTTPS_PORTS = (443, 8443, 9443, 4443, 10443)
"""nginx listens on all of them. The first of each is the usual one."""


def nginx(lab: Lab, host: Host, sites: dict[str, Credentials], locations: str) -> None:
    """Serves ``locations`` under each name. Some names offer only TLS 1.2, and some HTTP/2."""
    servers = []
    for name, credentials in sites.items():
        address = lab.dns.addresses[name]
        versions = lab.random.choice(("TLSv1.2", "TLSv1.2 TLSv1.3", "TLSv1.2 TLSv1.3"))
        http2 = lab.random.choice(("", "http2"))
        listen = [f"listen {address}:{port};" for port in HTTP_PORTS]
        listen += [f"listen {address}:{port} ssl {http2};" for port in HTTPS_PORTS]
        servers.append(f"""
            server {{
                server_name {name}; {" ".join(listen)}
                server_tokens {lab.random.choice(("on", "off"))};
                gzip {lab.random.choice(("on", "off"))};
                ssl_protocols {versions};
                ssl_certificate {credentials.chain};
                ssl_certificate_key {credentials.key};
                {locations}
            }}""")
    configuration = write(
        f"nginx-{host.name}.conf",
        f"""
        daemon off; user root; pid {WORK}/nginx-{host.name}.pid; error_log stderr;
        events {{}}
        http {{
            include /etc/nginx/mime.types;
            default_type application/octet-stream;
            server_names_hash_bucket_size 128;
            access_log off;
            client_max_body_size 20m;
            proxy_set_header Host $http_host;
            {"".join(servers)}
        }}
        """,
    )
    host.serve(f"nginx -c {configuration}", HTTPS_PORTS[-1])


def public_nginx(lab: Lab, names: list[str], locations: str) -> Host:
    """A new outside host with a trusted certificate for each name."""
    host = lab.outside(*names)
    nginx(lab, host, {name: lab.authority.issue(name) for name in names}, locations)
    return host


def public_caddy(lab: Lab, names: list[str], root: Path) -> Host:
    """A new outside host that serves a folder over HTTP/2 and QUIC."""
    host = lab.outside(*names)
    lines = ["{", "admin off", "auto_https disable_certs", "}"]
    for name in names:
        credentials = lab.authority.issue(name)
        lines += [f"{name} {{", f"bind {lab.dns.addresses[name]}", f"tls {credentials.chain} {credentials.key}"]
        lines += [f"root * {root}", "encode gzip", "file_server", "}"]
    configuration = write("Caddyfile", "\n".join(lines))
    host.serve(f"caddy run --config {configuration}", 443)
    return host


def apache(host: Host, site: str, credentials: Credentials) -> None:
    """Debian's Apache, with the directives ``site`` on ports 80, 443 and, without keep-alive, 8080."""
    host.run("rm -f /etc/apache2/{sites,conf}-enabled/*; a2enmod -q ssl cgi")
    write("/etc/apache2/ports.conf", "Listen 80\nListen 8080\nListen 443\n")
    write(
        "/etc/apache2/sites-enabled/scene.conf",
        f"""
        ServerName {host.name}
        ErrorLog {WORK}/apache.log
        {site}
        <VirtualHost *:8080>
            KeepAlive Off
        </VirtualHost>
        <VirtualHost *:443>
            SSLEngine on
            SSLCertificateFile {credentials.chain}
            SSLCertificateKeyFile {credentials.key}
        </VirtualHost>
        """,
    )
    host.serve("setsid apache2ctl -DFOREGROUND", 80, 443)
