"""Cross-site scripting: markup that makes a browser run something.

Editors and embed codes send markup too. So it counts if its script does what a probe or a thief does, if it first
breaks out of an attribute or an element, or if the value is nothing but a short element that runs or loads code.
"""

from zeekml.features.injection import names
from zeekml.features.injection.findings import CERTAIN, CLEAR, DOUBTFUL, LIKELY, NOTHING, Finding
from zeekml.features.injection.prefilter import vocabulary, words_of
from zeekml.features.injection.rules import any_of, verbose

_LONGEST_PROBE = 400
"""Anything longer is a document, in which a script is no surprise."""

_GAP = r"[\s\x00]{0,3}"
_SCHEME = rf"(?: {_GAP.join('java')} | vb | live ) {_GAP} {_GAP.join('script')} {_GAP} :"
_EVENT = any_of("""
    abort after animation aux before begin blur bounce can change click close context copy cut dbl drag drop end error
    filter finish focus form hash input invalid key load message mouse move page paste pause play pointer pop progress
    property ready reset resize scroll search seek select show start submit time toggle touch transition unload
    wheel""")
"""How the names of events begin."""
_LOADS_CODE = any_of("object embed applet base frame layer ilayer bgsound isindex xml import ?import")
_HANDLER = rf"[\s/'\"`;] on {_EVENT} [a-z]{{0,20}} [^\w=<>]{{0,30}} ="

_RUNS = verbose(rf"""
    < (?: \w{{1,10}}: )? script \b | </script
  | {_HANDLER}
  | {_SCHEME} | \b mocha:
  | data: \s? (?: text/html | image/svg\+xml | text/javascript ) [;,]
  | : \s? expression \s? \( | -moz-binding \s? : | behaviou?r \s? : \s? url      # in old browsers' styles
  | = ['"]? &\{{ | \b srcdoc \s? = | \+adw-script
""")
_PROBE = r"""(?:
    \b (?: alert | prompt | confirm ) (?: \s? \( | ` | \)\( | \.call | ['"]\] )
  | document \s? (?: \. | \[['"] ) (?: cookie | domain )
  | \b eval \s? \( | fromcharcode
)"""
_PROBES = verbose(_PROBE)
_PROBES_IN_A_TAG = verbose(rf"[^<]{{0,3}} < [^>]{{0,300}} >? {_PROBE}")
_BREAKS_OUT_OF_MARKUP = verbose(rf"""
    [^\s<>'"]{{0,40}} (?: (?: ['"`;\s/)] | -- ){{0,8}} > [\s'">]{{0,6}} < [/!a-z]       # "><img
                       | ['"]{{0,3}} </ (?: script | title | textarea | style | noscript ) >
                       | ['"`] \s{{0,3}} (?: autofocus \s? )? /? on {_EVENT} [a-z]{{0,20}} \s? = )     # " onfocus=
""")
_BREAKS_OUT_OF_SCRIPT = verbose(rf"""
    [^\s'"]{{0,40}} ['"] [)}}\]]{{0,4}} \s? [-+*/;,|&^] [\s|&(]{{0,3}} (?: window\. | top\. )? {_PROBE}   # ';alert(1)//
  | \w{{0,10}} [)}}\]]{{0,4}} ; {_PROBE}
  | {_PROBE} [^\s)]{{0,40}} \)? ;? (?: > | // )                                         # alert(1)>
""")
_STARTS_WITH_CODE = verbose(rf"""
    [^\s<]{{0,20}} \s? <{{1,2}} (?:
        script [\s/] [^>]{{0,100}} src \s? = | script [^>]{{0,100}} > [^<]{{0,300}} [(=]
      | {_LOADS_CODE} [\s/] [^>]{{0,200}} =
      | meta [\s/] [^>]{{0,100}} http-equiv | link [\s/] [^>]{{0,100}} href \s? = ['"]? (?: https?: )? //
      | iframe [\s/] (?! [^>]{{0,300}} (?: width | title | allow ) ) [^>]{{0,100}} src
      | [a-z] [^>]{{0,200}} (?: [=(] [\s'"`]{{0,4}} {_SCHEME} (?! \s? void | ; ) | [\s/'"] on (?: error | load ) \s? = )
      | [a-z] .{{0,200}} (?: expression \s? \( | -moz-binding | behaviou?r \s? : \s? url | @import | datasrc= ) )
  | ['"]? data: text/html [;,]
""")
_SIGNS = verbose(r"""[<>`'"] (?: (?<= [<>`] ) | [\s/]{0,4} (?: on | autofocus ) )""")
_WORDS = vocabulary("alert prompt confirm document eval fromcharcode javascript vbscript data")
"""Text that has none of these signs and words is not read as markup."""
_CSS_COMMENT = verbose(r"/\* [^*]{0,40} \*/")


def script_in(name: str, text: str) -> Finding:
    """``name`` is the parameter's."""
    if not _SIGNS.search(text) and _WORDS.isdisjoint(words_of(text)):
        return NOTHING
    score = _score(_CSS_COMMENT.sub("", text) if "/*" in text else text)
    if score == LIKELY and names.FOR_DOCUMENTS.fullmatch(name):
        score = DOUBTFUL
    return Finding(score, "script") if score else NOTHING


def _score(text: str) -> float:
    if _BREAKS_OUT_OF_SCRIPT.match(text):
        return CLEAR
    breaks_out, is_short = _BREAKS_OUT_OF_MARKUP.match(text), len(text) <= _LONGEST_PROBE
    if runs := _RUNS.search(text):
        probes = _PROBES.search(text, runs.start(), runs.end() + _LONGEST_PROBE)
        if breaks_out:
            return CERTAIN if probes else CLEAR
        if probes and is_short:
            return DOUBTFUL if _is_in_prose(text, runs.start()) else CLEAR
    if is_short and (_STARTS_WITH_CODE.match(text) or _PROBES_IN_A_TAG.match(text)):
        return LIKELY
    return DOUBTFUL if runs or breaks_out else 0.0


def _is_in_prose(text: str, at: int) -> bool:
    """Whether a sentence leads up to it, as in a question about code."""
    return sum(map(str.isalpha, text[:at].partition("<")[0].split())) >= 3
