"""What a label means, by the words that people and published data sets use. Any other has no meaning."""

import re

BENIGN, ATTACK = "benign", "attack"
CATEGORIES = (BENIGN, "malware", "scan", "dos", "bruteforce", "web", "exfil", "lateral")
OTHER_ATTACK = (ATTACK, "malicious")

_SYNONYMS = {
    **dict.fromkeys("normal background legit legitimate clean harmless".split(), BENIGN),
    **dict.fromkeys("nonmalicious notmalicious nonattack noattack".split(), BENIGN),
    **dict.fromkeys(("ddos", "flood"), "dos"),
    **dict.fromkeys(("portscan", "partofahorizontalportscan"), "scan"),
}
_FLAGS = {"0": BENIGN, "0.0": BENIGN, "false": BENIGN, "1": ATTACK, "1.0": ATTACK, "true": ATTACK}
_CTU = re.compile(r"flow=from-(normal|botnet)\b")
"""CTU-13 vouches only for what these hosts sent, not for flows to them or for its background."""
_ATTACK_WORD = re.compile(
    r"\b(attacks?|webattack|malicious|malware|anomal(y|ous)|abnormal|intrusion|bot(net)?s?|c&c|c2|cnc|beacon(ing)?"
    r"|trojan|worms?|virus|\w*(ransom|spy|ad|scare)ware|backdoors?|rootkit|shellcode|exploits?|fuzzers?|phishing|spam"
    r"|mirai|okiru|torii|gafgyt|d?dos|drdos|\w*flood(ing)?|slowloris|\w*scan(s|ning|ner)?|recon(naissance)?|probe"
    r"|brute ?force|patator|password|xss|sqli|injection|heartbleed|infilte?ration|exfil(tration)?|theft|keylogging"
    r"|lateral|mitm|spoofing|r2l|u2r)\b"
)
_DOUBT_WORD = re.compile(r"\b(no|non|not|benign|normal|legitimate|background|unknown|unlabell?ed|maybe|possibl[ey])\b")


def category_of(label: str) -> str:
    """One spelling for a label as people write it: "Brute Force" is "bruteforce", "Normal" is "benign"."""
    plain = re.sub(r"[\W_]+", "", label.lower())
    return _SYNONYMS.get(plain, plain) if _SYNONYMS.get(plain, plain) in CATEGORIES else " ".join(label.lower().split())


def meaning(label: str) -> str | None:
    """A category, or the name of an attack, such as "bot - ares". None if its words do not say which it is."""
    name = category_of(label)
    if name in CATEGORIES:
        return name
    if name in _FLAGS:
        return _FLAGS[name]
    if name.startswith("flow="):
        ctu = _CTU.match(name)
        return {"normal": BENIGN, "botnet": "malware"}[ctu[1]] if ctu else None
    words = re.sub(r"[^a-z0-9&]+", " ", name)
    return name if _ATTACK_WORD.search(words) and not _DOUBT_WORD.search(words) else None
