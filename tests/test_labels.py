"""Labels mean what their writers meant, or are named as unknown."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.forms import COMPRESSORS
from zeekml.errors import ZeekMLError
from zeekml.evaluation.flow_labels import key_of, read_flow_labels
from zeekml.evaluation.label_words import meaning
from zeekml.evaluation.labels import labelled_captures

ENDS = "src_ip,src_port,dst_ip,dst_port"


def table(header, *labels):
    return "\n".join([header, *(f"10.0.0.1,{port},10.0.0.2,80,{label}" for port, label in enumerate(labels, 1))])


def zeek_log(names, *labels):
    head = f"#separator \\x09\n#path\tconn\n#fields\tid.orig_h\tid.orig_p\tid.resp_h\tid.resp_p\t{names}"
    return table(head, *labels).replace(",", "\t") + "\n#close\t2026\n"


def read(tmp_path, content):
    (tmp_path / "t").write_bytes(content.encode() if isinstance(content, str) else content)
    labels, warnings = read_flow_labels(tmp_path / "t")
    return [labels.get(key_of(("10.0.0.1", "10.0.0.2"), (port, 80))) for port in (1, 2)], warnings


PLAIN = table(f"{ENDS},label", "benign", "malware")
TABLES = {
    "legitimate": (table(f"{ENDS},label", "Legitimate", "Bot - Ares"), "bot - ares"),
    "numbers": (table(f"{ENDS},label", 0, 1), "attack"),
    "unsw": (table(f"{ENDS},attack_cat,label", ",0", "Generic,1"), "generic"),
    "ton-iot": (table(f"{ENDS},label,type", "0,normal", "1,ddos"), "dos"),
    "bot-iot": (table(f"{ENDS},attack,category", "0,Normal", "1,Theft"), "theft"),
    "ctu": (table("SrcAddr,Sport,DstAddr,Dport,Label", "flow=From-Normal-V42", "flow=From-Botnet-V42"), "malware"),
    "zeek": (zeek_log("label", "Benign", "Malicious"), "attack"),
    "iot-23": (zeek_log("parents   label   detailed-label", "-   Benign   -", "-   Malicious   C&C"), "c&c"),
    **{kind: (compress(PLAIN.encode()), "malware") for kind, compress in COMPRESSORS.items()},
}


@pytest.mark.parametrize("form", TABLES)
def test_published_tables(form, tmp_path):
    content, attack = TABLES[form]
    assert read(tmp_path, content) == (["benign", attack], [])


def test_a_column_of_applications_is_no_label(tmp_path):
    found, (warning,) = read(tmp_path, table(f"{ENDS},category,label", "Web,0", "Web,1"))
    assert found == ["benign", "attack"] and "'category'" in warning


@pytest.mark.parametrize(
    "label",
    ["No Label", "unknown", "2", "-1", "-0.5", "1-", "not a scan", "Video", "flow=Background-TCP", "flow=To-Normal-V1"],
)
def test_an_unknown_label_is_counted_and_named(label, tmp_path):
    found, (warning,) = read(tmp_path, table(f"{ENDS},label", "benign", label, label))
    assert found == ["benign", None] and f"2 with the unknown label {label!r}" in warning


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (table(f"{ENDS},label", "No Label"), "1 with the unknown label 'No Label'"),
        (table(f"{ENDS},attack,label", "DoS,0"), "contradictory labels 'DoS' and '0'"),
        (table(f"{ENDS},label,Label", "0,1"), "2 columns are named 'label'"),
        (table(f"{ENDS},label,Source IP", "0,10.0.0.9"), "'src_ip' and 'source ip' may each be the source address"),
        (table(f"{ENDS},label", "benign", '"scan', "benign"), "after line 2: unexpected end"),
        (zeek_log("label", "0") + zeek_log("other\tlabel", "1\t0"), "#fields line changes"),
    ],
)
def test_refused_tables(content, cause, tmp_path):
    with pytest.raises(ZeekMLError, match=cause):
        read(tmp_path, content)


@given(st.sampled_from(["benign", "normal", "not", "unknown"]), st.sampled_from(" -_/"), st.text(max_size=12))
def test_words_of_doubt_never_make_an_attack(word, separator, rest):
    assert meaning(f"{word}{separator}scan{separator}{rest}") is None


def manifest(tmp_path, text):
    (tmp_path / "a.pcap").touch()
    (tmp_path / "m.csv").write_text(text)
    return labelled_captures(tmp_path / "m.csv")


@pytest.mark.parametrize("name", ["attacker_ips", "Attacker IPs", "attacker-ip", "Attackers"])
def test_a_manifest_column_in_any_spelling(name, tmp_path):
    (capture,) = manifest(tmp_path, f"file,category,{name}\na.pcap,Bot - Ares,10.0.0.9\n")
    assert (capture.category, capture.attackers) == ("bot - ares", {"10.0.0.9"})


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("file,category\na.pcap,bening\n", "line 2: 'bening' is no known label"),
        ("file,category,use\na.pcap,scan,eval\n", "line 2: the use is train or evaluate"),
        ("file,category,attacker,Attacker IPs\n", "2 columns stand for 'attacker_ips'"),
    ],
)
def test_refused_manifests(text, cause, tmp_path):
    with pytest.raises(ZeekMLError, match=cause):
        manifest(tmp_path, text)
