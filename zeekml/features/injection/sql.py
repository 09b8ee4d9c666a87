"""SQL injection: a value that ends the string or number that it was meant to be, and goes on as SQL.

A value is read as if it stood in a query bare, between single quotes, and between double quotes. What follows the
place where it breaks out must join on as SQL does, and must do something before it stops being SQL. "O'Brien" goes on
with a word, which joins nothing. "rock 'n' roll or jazz" likewise. "1 or 2" joins on, but tests nothing.

The patterns here are matched against shapes, whose letters ``sql_tokens`` explains.
"""

from zeekml.features.injection import names
from zeekml.features.injection.findings import CERTAIN, CLEAR, DOUBTFUL, LIKELY, NOTHING, Finding
from zeekml.features.injection.prefilter import vocabulary, words_of
from zeekml.features.injection.rules import verbose
from zeekml.features.injection.sql_tokens import shape_of

_WORDS = vocabulary("""
    and or xor like rlike union select having where by when drop create alter truncate insert delete update exec execute
    declare call copy shutdown waitfor into procedure xp sp sleep benchmark extractvalue updatexml elt load dbms
    utl""")
_SIGNS = verbose(r"-- | \# | /\* | \|\| | && | = (?<= \d= ) \d{1,9} [,)] | ' [(),.'\"]{3} | \" [(),.'\"]{3}")
"""Text that has none of these words and signs is not read as SQL."""
_CUTS_THE_QUERY_SHORT = verbose(r"""
    [\w@.%-]{0,40} ['"] \)* \s? ;? \s? (?: --[\s+-]{0,3} | --\s\w{4} )      # admin'--
  | [\w@.%-]{0,40} ' \)* \s? (?: \# \s? | /\* )
""")
_PROVOKES_AN_ERROR = verbose(r"""\w{0,40} (?= .*' ) (?= .*" ) (?= .*[()] ) ['"(),.]{10}""")
"""A jumble that is wrong in any query, with which sqlmap begins."""

_PROSE = verbose(r"""
    \?
  | (?<= [nsw] ) (?<! [R,A]w ) [nsw]        # two values in a row, unless the second is a table's alias
""")

_JOINS_ON = verbose(r"[e)]* (?: Aw )? (?: [&=+*,;UWOX] | \(S )")
_BARE_START = verbose(r"\+? [nw]")

_OPERAND = r"[(!+]* [nswv] \)*"
_CONSTANT = r"[(!+]* [ns] (?: [+*] n )* \)*"
_SELECTED = r"S [(!]* (?: [nv] [,Rc)WA] | [nv]$ | [fF]\( | \*R | [sw] , | s [RWc)] | K | w R [wT] [Wc] | w R T | w W )"

_BEYOND_DOUBT = verbose(rf"""
    U [(!]* {_SELECTED} .* [cT]             # union select 1,2--
  | [&;=+,] [(!]* F\( .* c                  # and sleep(5)--
  | & {_CONSTANT} = {_CONSTANT} c           # or 1=1--
""")
_ATTACK = verbose(rf"""
    U [(!]* (?: S [(!]* (?: [nv] | [fF]\( | \*R | s | w , w [,R] | w R [wT] [Wc] | w R T ) )    # union select 1
  | [&=+,W*] !? \(+ {_SELECTED}             # and (select count(*) ...
  | ; \(* (?: S [(!]* (?: [fF]\( | \*R | v | K | n c ) | D .* [c(=] | D w ;? $ | D c | f\( n=n )    # ; drop table x--
  | (?: [&;=+,] | ;w ) [(!]* F\( (?: n[,)+*=] | [(sfFvS] )              # and sleep(5)
  | X                                       # waitfor delay '0:0:5'
  | [&W] [(!]* f\( [^=]{{0,20}} (?: f\( | \(S | v ) [^=]{{0,30}} =       # and ascii(substr(...))>64
  | [&W] {_CONSTANT} = [(!]* (?: f\( | v )  # and 1=convert(...)
  | [&W] [(!]* v =                          # and @@version like
  | (?: f\( | K\(? ) n=n [,)K]              # if(1=1,...
  | O n (?: ,n )* c                         # order by 3--
""")
_TAUTOLOGY = verbose(rf"[&W] {_CONSTANT} = {_CONSTANT} (?: [&c;OU] | $ )")
_AFTER_A_QUOTE = verbose(rf"""
    \)* (?: & {_OPERAND} = (?: {_OPERAND} | [(!]* f\( )     # ' or name like '%
          | & [(!]* f\( .* \) (?: = | c )                   # ' and length(name)>1
          | & {_OPERAND} ;? c                               # ' or true--
          | & n & s $                                       # ' or 1 or '
          | O n (?: ,n )* $                                 # ' order by 3
          | O w (?: ,w )* W                                 # ' group by name having
          | U !? S                                          # ' union select name from users
          | ; (?: D | S w R w ) )                           # '; delete from users
""")
_STATEMENT = verbose(rf"\(* (?: {_SELECTED} | S w R w $ | D w [(Ww;] )")
_COMPUTED_VALUE = verbose(r"""
    \(* (?: [SKfF] [(K]* | ) \( n=n [,)]    # (select (case when (1=1) ...   elt(1=1,2)   (1=1)*2
  | \(* K+ n=n                              # case when 1=1
  | \(* F\( .* (?: c | [fF]\( | \(S )       # sleep(5)#   extractvalue(1,concat(...
  | \(+ S .* (?: [FT] | n=n )               # (select(0)from(select(sleep(5)))a)
  | (?: & {0} = {0} | U !? S [nv] ) .* c    # or 1=1--
  | X [sw]                                  # waitfor delay '0:0:5'
""".replace("{0}", _CONSTANT))  # fmt: skip


def sql_in(name: str, text: str) -> Finding:
    """``name`` is the parameter's."""
    if _WORDS.isdisjoint(words_of(text)) and not _SIGNS.search(text):
        return NOTHING
    score = _as_bare_value(name, shape_of(text))
    for quote in "'\"":
        _, found, rest = text.partition(quote)
        if found:
            score = max(score, _after_quote(shape_of(rest)))
    if _CUTS_THE_QUERY_SHORT.fullmatch(text) or _PROVOKES_AN_ERROR.fullmatch(text):
        score = max(score, LIKELY)
    return Finding(score, "sql") if score else NOTHING


def _as_bare_value(name: str, shape: str) -> float:
    start = _BARE_START.match(shape)
    if start and _JOINS_ON.match(shape, start.end()):
        sql = _up_to_prose(shape[start.end() :])
        is_condition = sql.startswith("=")  # Such as "state='CA' and 1=1", which some APIs take as a filter.
        if score := _score(sql):
            return DOUBTFUL if is_condition and "c" not in sql and score < CERTAIN else score
        if _TAUTOLOGY.search(sql) and not is_condition:
            return LIKELY
    sql = _up_to_prose(shape)
    if _COMPUTED_VALUE.match(sql):
        return LIKELY
    if _STATEMENT.match(sql):
        # Database consoles and dashboards send whole statements.
        return LIKELY if ("F" in sql or "T" in sql) and not names.FOR_QUERIES.fullmatch(name) else DOUBTFUL
    return 0.0


def _after_quote(shape: str) -> float:
    if not _JOINS_ON.match(shape):
        return 0.0
    sql = _up_to_prose(shape)
    return _score(sql) or (CLEAR if _TAUTOLOGY.search(sql) else LIKELY if _AFTER_A_QUOTE.match(sql) else 0.0)


def _score(sql: str) -> float:
    return CERTAIN if _BEYOND_DOUBT.search(sql) else CLEAR if _ATTACK.search(sql) else 0.0


def _up_to_prose(shape: str) -> str:
    """The start of the shape that can be SQL, and "?" if more follows."""
    prose = _PROSE.search(shape)
    return shape[: prose.start()] + "?" if prose else shape
