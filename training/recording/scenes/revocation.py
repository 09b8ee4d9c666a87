"""Asking whether certificates still hold: binary requests and answers over plain HTTP."""

from training.recording.host import WORK, write
from training.recording.lab import Lab
from training.recording.scene import scene
from training.recording.web_servers import public_nginx


@scene("train", "curl nginx-light")
def ocsp(lab: Lab) -> None:
    """OCSP by POST and by GET, and revocation lists."""
    write("index.txt", "")
    write("ca.conf", "[ca]\ndefault_ca = own\n[own]\ndatabase = index.txt\ndefault_md = sha256\ndefault_crl_days = 7\n")
    lab.desk.run("""
        mkdir lists
        openssl req -x509 -newkey rsa:2048 -nodes -subj '/C=US/O=Open Anchor/CN=R4' -keyout issuer.key -out issuer.pem
        openssl x509 -in issuer.pem -outform DER -out lists/r4.crt
        openssl ca -config ca.conf -gencrl -cert issuer.pem -keyfile issuer.key | openssl crl -outform DER >lists/r4.crl
    """)
    serials = [f"4{lab.random.randbytes(16).hex().upper()[1:]}" for _ in range(12)]
    write("index.txt", "".join(f"V\t491231000000Z\t\t{serial}\tunknown\t/CN={serial}\n" for serial in serials))
    names = ["ocsp.digicert.com", "r4.o.lencr.org", "ocsp.sectigo.com", "status.openanchor.com"]
    locations = f"merge_slashes off; location /crl/ {{ alias {WORK}/lists/; }}"
    host = public_nginx(lab, names, locations + " location / { proxy_pass http://127.0.0.1:2560; }")
    host.serve("openssl ocsp -port 2560 -index index.txt -CA issuer.pem -rsigner issuer.pem -rkey issuer.key", 2560)
    for serial, name in zip(serials, names * 3, strict=True):
        lab.desk.run(f"""
            openssl ocsp -CAfile issuer.pem -issuer issuer.pem -serial 0x{serial} -no_nonce -reqout request \
                -url http://{name} | grep good
            curl -fsS -o answer http://{name}/$(base64 -w0 request | sed 's,+,%2B,g; s,/,%2F,g; s,=,%3D,g')
            openssl ocsp -respin answer -resp_text -noverify | grep good
        """)
    for name in names:
        lab.desk.run(f"curl -fsS -O http://{name}/crl/r4.crl; curl -fsS -O http://{name}/crl/r4.crt")
