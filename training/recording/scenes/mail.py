"""A mail server that checks its senders, and people who send and read mail."""

import base64
from email.message import EmailMessage
from email.utils import formatdate, make_msgid
from shlex import quote

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from training.recording import words
from training.recording.host import WORK, Host, write
from training.recording.lab import Lab
from training.recording.scene import scene

PACKAGES = "postfix postfix-policyd-spf-python opendkim python3-dkim opendmarc dovecot-imapd dovecot-pop3d swaks curl"
PASSWORD = "linen-compass-55"
OURS = "westmere-tools.com"

SENDERS = {
    "gmail.com": "20230601",
    "outlook.com": "selector1",
    "github.com": "pf2023",
    "amazonses.com": "224i4yxa5dv7c2xz3womw6peuasteono",
    "harbourlanebakery.co.uk": "default",
    "news.velo-atelier42.fr": "k2",
    "fleetwisp.io": "s1",
    "hn-werkzeuge.de": "strato-dkim-0002",
    "mail.parcelhop.net": "ug7nbtf4gccmlpwj322ax3p6ow6yfsug",
    "kvk-nordvik.no": "selector2-kvknordvik-no",
    "ledgerling.co": "20240312101544pm",
    "brightmoor-labs.org": "google",
}
"""Domains and their DKIM selectors."""


def _publish(lab: Lab, domain: str, selector: str, server: Host) -> None:
    """The domain's MX, SPF, DMARC and DKIM records. Its private key goes to ``dkim/DOMAIN``."""
    key = rsa.generate_private_key(65537, lab.random.choice((1024, 2048, 2048)))
    private = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
    )
    write(f"dkim/{domain}", private.decode(), 0o600)
    public = key.public_key().public_bytes(serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo)
    text = f"v=DKIM1; k=rsa; p={base64.b64encode(public).decode()}"
    strings = " ".join(f'"{text[start : start + 255]}"' for start in range(0, len(text), 255))
    holder = f"{selector}._domainkey.{domain}."
    if lab.random.random() < 0.3:  # a mail service keeps the key
        alias = f"{selector}.dkim.u{lab.random.randrange(10**7)}.postrelay.net."
        lab.dns.add(f"{holder} 3600 CNAME {alias}")
        holder = alias
    lab.dns.add(
        f"{holder} 3600 TXT {strings}",
        f"{domain}. 3600 MX 10 {server.name}.",
        f'{domain}. 3600 TXT "v=spf1 include:_spf.{domain} ~all"',
        f'{domain}. 3600 TXT "google-site-verification={base64.urlsafe_b64encode(public[60:90]).decode()}"',
        f'_spf.{domain}. 300 TXT "v=spf1 ip4:192.0.2.64/26 ip6:2001:db8:4000::/36 ip4:{server.address} -all"',
        f'_dmarc.{domain}. 3600 TXT "v=DMARC1; p=quarantine; pct=100; rua=mailto:dmarc-reports@{domain}"',
    )


def _start_postfix(lab: Lab, host: Host, settings: str, services: str = "") -> None:
    """An instance of its own, named after the host."""
    folder, credentials = WORK / host.name, lab.authority.issue(host.name)
    host.run(
        f"mkdir -p {folder}/queue; cp -r /etc/postfix {folder}/etc; cp /usr/share/postfix/master.cf.dist master.cf"
    )
    write(
        folder / "etc/main.cf",
        f"""
        compatibility_level = 3.6
        myhostname = {host.name}
        queue_directory = {folder}/queue
        data_directory = {folder}/data
        maillog_file = /dev/stdout
        inet_protocols = ipv4
        alias_maps =
        smtp_tls_security_level = may
        smtpd_tls_security_level = may
        smtpd_tls_chain_files = {credentials.key}, {credentials.chain}
        """,
    )
    host.run(f"cat master.cf - > {folder}/etc/master.cf", services)
    host.run(f"cat >> {folder}/etc/main.cf; postconf -c {folder}/etc -F '*/*/chroot = n'", settings)
    host.serve(f"setsid postfix -c {folder}/etc start-fg", 25)


def _start_dovecot(lab: Lab, host: Host) -> None:
    credentials = lab.authority.issue(host.name)
    host.run("useradd -m office")
    configuration = write(
        "dovecot.conf",
        f"""
        protocols = imap pop3
        listen = *
        log_path = {WORK}/dovecot.log
        mail_location = maildir:~/Maildir
        disable_plaintext_auth = no
        auth_mechanisms = plain login
        ssl_cert = <{credentials.chain}
        ssl_key = <{credentials.key}
        passdb {{
            driver = static
            args = password={PASSWORD}
        }}
        userdb {{
            driver = passwd
        }}
        service auth {{
            unix_listener /run/mail-auth {{
                mode = 0666
            }}
        }}
        """,
    )
    host.serve(f"dovecot -F -c {configuration}", 143, 993, 110, 995)


def _start_our_server(lab: Lab) -> Host:
    host = lab.inside(f"mail.{OURS}")
    _publish(lab, OURS, "mail", host)
    _start_dovecot(lab, host)
    write("opendkim.conf", f"Mode v\nSocket inet:8891@127.0.0.1\nNameservers {lab.gateway.address}\n")
    write("opendmarc.conf", f"Socket inet:8893@127.0.0.1\nAuthservID {host.name}\n")
    host.serve("opendkim -f -x opendkim.conf", 8891)
    host.serve("opendmarc -f -c opendmarc.conf", 8893)
    settings = f"""\
mydestination = {OURS}
home_mailbox = Maildir/
smtpd_sasl_type = dovecot
smtpd_sasl_path = /run/mail-auth
smtpd_sasl_auth_enable = yes
smtpd_milters = inet:127.0.0.1:8891, inet:127.0.0.1:8893
smtpd_recipient_restrictions = permit_sasl_authenticated, reject_unknown_sender_domain,
    reject_rbl_client zen.spamhaus.org, reject_rbl_client bl.spamcop.net, reject_rhsbl_sender dbl.spamhaus.org,
    check_policy_service unix:private/spf
"""
    services = """\
submission inet n - n - - smtpd
submissions inet n - n - - smtpd -o smtpd_tls_wrappermode=yes
spf unix - n n - 0 spawn user=nobody argv=/usr/bin/policyd-spf
"""
    _start_postfix(lab, host, settings, services)
    return host


def _message(lab: Lab, sender: str, recipient: str) -> str:
    message = EmailMessage()
    message["From"], message["To"], message["Subject"] = sender, recipient, lab.one(words.SEARCHES)
    message["Date"], message["Message-ID"] = formatdate(), make_msgid(domain=sender.partition("@")[2])
    message.set_content("\n\n".join(lab.some(words.PARAGRAPHS, 3)), cte="quoted-printable")
    if lab.random.random() < 0.4:
        message.add_attachment(lab.one(words.PARAGRAPHS).encode() * 40, "text", "csv", filename="figures.csv")
    return message.as_string()


@scene("train", PACKAGES)
def mail(lab: Lab) -> None:
    ours, office = _start_our_server(lab), f"office@{OURS}"
    relay = lab.outside("mta-14.postrelay.net")
    _start_postfix(lab, relay, f"relay_domains = {' '.join(SENDERS)}\nrelay_transport = discard\n")
    for domain, selector in SENDERS.items():
        _publish(lab, domain, selector, relay)
    for domain, selector in SENDERS.items():
        sender = f"info@{domain}"
        write("message", _message(lab, sender, office))
        relay.run(f"""
            dkimsign {selector} {domain} dkim/{domain} < message | tr -d '\\r' > signed
            swaks --server {ours.address} --helo {relay.name} --from {sender} --to {office} \
                {lab.random.choice(("--tls", "--tls", ""))} --data - < signed
        """)
        submission = lab.random.choice(("--port 587 --tls", "--port 465 --tls-on-connect", "--port 587"))
        lab.desk.run(
            f"swaks --server {ours.name} {submission} -au office -ap {PASSWORD} --from {office} --to {sender} --data -",
            _message(lab, office, sender),
        )
    ours.run("grep -r dkim=pass /home/office/Maildir; grep -r 'Received-SPF: Pass' /home/office/Maildir")
    ours.run("grep -r dmarc=pass /home/office/Maildir")
    for number in range(1, 4):
        reader = f"curl -sS -u office:{PASSWORD}"
        message = quote(f"INBOX;UID={number}")
        lab.desk.run(f"""
            {reader} imap://{ours.name}/{message}; {reader} --ssl-reqd imap://{ours.name}/
            {reader} imaps://{ours.name}/{message}; {reader} imaps://{ours.name}/INBOX?UNSEEN
            {reader} pop3://{ours.name}/{number}; {reader} pop3s://{ours.name}/
        """)
