"""A workstation in an Active Directory domain, with Samba as the controller."""

from training.recording import content
from training.recording.host import WORK, write
from training.recording.lab import Lab
from training.recording.scene import scene

PACKAGES = "samba samba-ad-dc samba-ad-provision smbclient krb5-user ldap-utils libsasl2-modules-gssapi-mit"
DOMAIN = "ad.corp.example"
REALM = DOMAIN.upper()
BASE = "DC=ad,DC=corp,DC=example"
PASSWORD = "Harbour-Light-29"
USERS = ("accounts", "reception", "warehouse")


@scene("train", f"{PACKAGES} bind9-dnsutils")
def samba(lab: Lab) -> None:
    """Finding the controller, Kerberos, LDAP, and files over SMB 2 and 3."""
    controller = lab.inside(f"dc1.{DOMAIN}")
    credentials = lab.authority.issue(controller.name)
    # The sandbox's file system may not keep Windows' access lists, so Samba keeps them in a database.
    controller.run(f"""
        rm -rf /etc/samba/smb.conf /var/lib/samba/*
        chmod 600 {credentials.key}
        samba-tool domain provision --realm {REALM} --domain CORP --host-name dc1 --host-ip {controller.address} \
            --adminpass {PASSWORD} --option 'dns forwarder = {lab.gateway.address}' \
            --option 'vfs objects = dfs_samba4 acl_xattr xattr_tdb' --option 'tls cafile = {lab.authority.root}' \
            --option 'tls certfile = {credentials.chain}' --option 'tls keyfile = {credentials.key}'
        for user in {" ".join(USERS)}; do samba-tool user create $user {PASSWORD}; done
        mkdir -m 777 team
        printf '[team]\\npath = {WORK}/team\\nread only = no\\n' >> /etc/samba/smb.conf
    """)
    write("/etc/resolv.conf", f"nameserver {controller.address}\nsearch {DOMAIN}\n")
    write(
        "/etc/krb5.conf",
        f"""
        [libdefaults]
        default_realm = {REALM}
        dns_lookup_realm = false
        rdns = false
        [domain_realm]
        .{DOMAIN} = {REALM}
        """,
    )
    write("/etc/ldap/ldap.conf", f"TLS_CACERT {lab.authority.root}\nSASL_NOCANON on\n")
    client = write("client.conf", f"[global]\nworkgroup = CORP\nrealm = {REALM}\n")
    controller.serve("samba --interactive --model single", 53, 88, 135, 389, 445, 636)
    content.make_documents(lab)
    for user in USERS:
        by_ticket = f"smbclient -s {client} --use-kerberos=required -N"
        by_password = f"smbclient -s {client} --use-kerberos=off -U {user}%{PASSWORD}"
        lab.desk.run(f"""
            for service in _ldap._tcp.dc._msdcs _kerberos._tcp _gc._tcp; do dig SRV $service.{DOMAIN}; done
            net -s {client} ads lookup -S {controller.name}
            echo {PASSWORD} | kinit {user}
            ldapsearch -x -H ldap://{controller.name} -s base -b ''
            ldapsearch -Y GSSAPI -H ldap://{controller.name} -b {BASE} '(sAMAccountName={user})' memberOf
            ldapsearch -Y GSSAPI -H ldap://{controller.name}:3268 -b {BASE} '(&(objectClass=user)(cn={user[:3]}*))' mail
            ldapsearch -x -H ldaps://{controller.name} -D {user}@{DOMAIN} -w {PASSWORD} -b {BASE} "(cn={user})" cn
            ldapsearch -x -ZZ -H ldap://{controller.name} -D {user}@{DOMAIN} -w {PASSWORD} -b {BASE} '(cn={user})'
            {by_ticket} //{controller.name}/sysvol -c 'recurse; ls'
            {by_ticket} -L {controller.name}
            cd documents
            {by_ticket} //{controller.name}/team -c 'mkdir {user}; cd {user}; prompt; mput *; ls'
            cd $(mktemp -d)
            {by_password} //{controller.address}/team -m SMB2 -c 'cd {user}; prompt; mget *'
            {by_password} //{controller.name}/team --client-protection=encrypt -c 'cd {user}; del *.csv; ls'
            kdestroy
        """)
