"""The Python API in a few lines. Needs the ``analysis`` extra."""

from pathlib import Path

from zeekml.api import scan

result = scan(Path(__file__).with_name("office.pcap"))
flagged = result.verdicts.flagged
print(result.verdicts[flagged][["orig_h", "resp_h", "score", "label"]])
print(result.features[flagged][["Flow Duration", "TotLen Fwd Pkts", "TotLen Bwd Pkts"]])
print(result.images[flagged].shape, result.window_image(0).shape)
print(*result.notices.msg, sep="\n")
