"""Attack scanners that name themselves. Crawlers that only count the Internet's servers are not among them."""

from zeekml.features.injection.findings import CLEAR, NOTHING, Finding
from zeekml.features.injection.rules import any_of, verbose

_NAMES = any_of("""
    acunetix appscan arachni commix dirb dirbuster dirsearch dotdotpwn droopescan feroxbuster ffuf fimap ghauri gobuster
    havij joomscan jsql morfeus nessus netsparker nikto nuclei openvas skipfish sqlmap sqlninja w3af wapiti webinspect
    wfuzz whatweb wpscan xsser zmeu""")
_AGENT = verbose(rf"\b {_NAMES} \b | nmap\ scripting\ engine | fuzz\ faster\ u\ fool | \(hydra\)")
_OWN_HEADERS = ("acunetix-", "x-scanner", "x-wipp", "x-scan-memo", "x-arachni")


def scanner_in(name: str, value: str) -> Finding:
    """For a header, in lower case."""
    is_named = _AGENT.search(value) if name == "user-agent" else name.startswith(_OWN_HEADERS)
    return Finding(CLEAR, "scanner") if is_named else NOTHING
