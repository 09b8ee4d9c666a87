"""Finding things by name."""

from training.recording import words
from training.recording.host import write
from training.recording.lab import WAN_GATEWAY, Lab
from training.recording.scene import scene

MACHINE_MADE_NAMES = (
    "r{digit}---sn-{token:.8}.googlevideo.com",
    "{token}.safeframe.googlesyndication.com",
    "ec2-198-51-100-{digit}.eu-west-1.compute.amazonaws.com",
    "{token:.10}.execute-api.us-east-1.amazonaws.com",
    "e{digit}842.dscb.akamaiedge.net",
    "prod-{token:.12}.westeurope.cloudapp.azure.com",
    "o{digit}40117.ingest.sentry.io",
    "{token}.r2.cloudflarestorage.com",
    "v10.events.data.microsoft.com",
)
ABSENT_NAMES = ("wpad", "isatap", "printer-old", "www.wikipedia.ogr", "gihtub.com", "intranet.corp.exmaple")


@scene("train", "bind9-dnsutils")
def resolver(lab: Lab) -> None:
    """Stubs asking the site's resolver, and a second resolver that forwards to one outside, in clear and by TLS."""
    made = [
        pattern.format(digit=lab.random.randrange(1, 10), token=lab.random.randbytes(16).hex())
        for pattern in MACHINE_MADE_NAMES * 2
    ]
    names = lab.some(words.WELL_KNOWN, 12) + lab.some(words.LITTLE_KNOWN, 12) + made
    lab.outside(*names)
    for name in names[::3]:
        lab.dns.add(
            f'_acme-challenge.{name}. 60 TXT "{lab.random.randbytes(21).hex()}"',
            f"_sip._tls.{name}. 3600 SRV 100 1 443 {name}.",
        )
    public = lab.outside("dns.quad9.net")
    credentials = lab.authority.issue(public.name)
    branch = lab.inside("ns2.corp.example")
    common = 'server:\ninterface: 0.0.0.0\naccess-control: 0.0.0.0/0 allow\nusername: ""\nchroot: ""\npidfile: ""\n'
    common += "module-config: iterator\n"
    tls = f"interface: 0.0.0.0@853\ntls-service-pem: {credentials.chain}\ntls-service-key: {credentials.key}\n"
    write("public.conf", f"{common}{tls}forward-zone:\nname: .\nforward-addr: {WAN_GATEWAY}\n")
    write(
        "branch.conf",
        f"{common}tls-cert-bundle: {lab.authority.root}\n"
        f"forward-zone:\nname: .\nforward-addr: {public.address}\n"
        f"forward-zone:\nname: org\nforward-tls-upstream: yes\nforward-addr: {public.address}@853#{public.name}\n",
    )
    public.serve("unbound -d -c public.conf", 53, 853)
    branch.serve("unbound -d -c branch.conf", 53)
    for name in names:
        question = lab.random.choice((f"HTTPS {name}", f"+tcp {name}", f"+dnssec {name}", f"CAA {name}", f"MX {name}"))
        server = lab.random.choice((branch.address, branch.address, public.address, f"{public.address} +tls"))
        lab.desk.run(f"getent ahosts {name}; dig {question}; dig @{server} {name} | grep NOERROR")
    for name in names[::3]:
        lab.desk.run(f"""
            dig TXT _acme-challenge.{name}; nslookup -type=SRV _sip._tls.{name}; dig -x {lab.dns.addresses[name]}
        """)
    for name in ABSENT_NAMES:
        lab.desk.run(f"if getent ahosts {name}; then exit 1; fi")


@scene("train", "avahi-daemon avahi-utils dbus")
def mdns(lab: Lab) -> None:
    devices = {
        "printer-2f": ("_ipp._tcp", 631, "Laser 400 (2nd floor)", "rp=ipp/print pdl=application/pdf,image/urf"),
        "meeting-room": ("_googlecast._tcp", 8009, f"Cast-{lab.random.randbytes(16).hex()}", "ve=05 md=Cast ca=4101"),
        "nas01": ("_smb._tcp", 445, "Team files", "model=RackStation"),
    }
    for name, (kind, port, title, details) in devices.items():
        records = "".join(f"<txt-record>{detail}</txt-record>" for detail in details.split())
        service = f"<service><type>{kind}</type><port>{port}</port>{records}</service>"
        write(f"{name}/device.service", f"<service-group><name>{title}</name>{service}</service-group>")
        write(f"{name}.conf", f"[server]\nhost-name={name}\nenable-dbus=no\n")
        # Avahi has fixed paths, so each device gets its own view of them.
        daemon = lab.inside(f"{name}.corp.example").start(
            f"unshare --mount sh -c 'mount --bind {name} /etc/avahi/services; mkdir -p /run/avahi-daemon; "
            f"mount -t tmpfs run /run/avahi-daemon; exec avahi-daemon --no-rlimits -f $PWD/{name}.conf'"
        )
        daemon.wait_for_words("successfully established")
    lab.desk.run("mkdir /run/dbus; dbus-daemon --system --fork > /dev/null 2>&1")
    lab.desk.start("avahi-daemon --no-rlimits").wait_for_words("startup complete")
    lab.desk.run("avahi-browse --all --resolve --terminate > found; grep 'port = .631' found")
    for name in devices:
        lab.desk.run(f"avahi-resolve -4 --name {name}.local | grep {name}")
