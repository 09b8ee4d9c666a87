"""Reads text as SQL, and gives its shape: one letter per token.

``or 1=1 union select name from users--`` has the shape ``&n=nUSwRwc``.

    n  number, NULL, TRUE     s  string              w  any other word     v  @@variable
    f  function, before "("   F  one that probes     T  system table       *  star
    &  AND, OR                =  comparison          +  arithmetic         !  NOT and other prefixes
    U  UNION                  S  SELECT              R  FROM, JOIN         W  WHERE, HAVING
    O  ORDER BY, LIMIT        A  AS                  K  CASE, THEN, ELSE   e  END, DESC
    D  start of a statement   X  one that probes     c  comment to the end ?  not SQL
    ( ) , ;  themselves
"""

from zeekml.features.injection.rules import any_of, verbose

_MOST_TOKENS = 80

_WORDS = {
    word: letter
    for letter, words in {
        "n": "null true false",
        "&": "and or xor",
        "=": "like rlike ilike regexp glob in is between",
        "+": "div mod collate escape",
        "!": "not exists all distinct binary",
        "U": "union",
        "S": "select",
        "R": "from join",
        "W": "where having",
        "O": "limit offset",
        "A": "as",
        "K": "case when then else",
        "e": "end asc desc",
    }.items()
    for word in words.split()
}
_PROBING_FUNCTION = verbose(
    any_of("""sleep pg_sleep benchmark randomblob extractvalue updatexml load_file xmltype make_set elt group_concat
        pg_read_file regexp_substring gtid_subset json_keys name_const sys_eval sys_exec openrowset db_name
        sqlite_version""")
    + r"| (?: sys\. )? (?: dbms_ | utl_ | ctxsys\. | user_lock\. ) .*"
)
_SYSTEM_TABLE = verbose(
    r"(?: \w*\.\w*\. )?"
    + any_of("""information_schema sysobjects syscolumns sysusers sysdatabases sysibm sqlite_master pg_catalog pg_shadow
        pg_user pg_tables mysql.user all_users all_tables msysobjects rdb$ v$version""")
    + ".*"
)

# MySQL runs what is inside /*!50000 ... */. Any other comment is a space.
_RUN_COMMENT = verbose(r"/\*! \d{0,6} ( [^*]{0,200} ) \*/")
_TOKEN = verbose(r"""
    (?P<space> [\s\xa0]+ | /\* .*? \*/ | (?: -- | \# ) [^\n]{0,40} \n (?=.) )
  | (?P<c> (?: -- | \# | /\* | \x00 ) .* )
  | (?P<s> n? ' (?: [^'] | '' )* '? | " [^"]* "? )                  # the application supplies the last quote
  | (?P<n> 0x[0-9a-f]+ | \d+ (?: \.\d* )? (?: e\d+ )? )
  | (?P<v> @@ [\w.]+ )
  | (?P<O> (?: order | group ) \s+ by \b )
  | (?P<e> in \s+ boolean \s+ mode \b )
  | (?P<X> waitfor \s+ (?: delay | time ) (?= \s* ['"] )
         | into \s+ (?: out | dump ) file \b
         | procedure \s+ analyse \b
         | (?: exec (?: ute )? \s+ )? (?: master \. \w* \. )?
           (?: xp_ (?: cmdshell | dirtree | regread | fileexist ) | sp_ (?: configure | oacreate ) ) \b
         | declare \s+ @
         | copy \s [^;]{1,80} \s program \b )
  | (?P<D> (?: drop | create | alter | truncate ) \s+ (?: or \s+ replace \s+ )?
           (?: table | database | function | procedure | user | schema ) \b
         | insert \s+ into \b | delete \s+ from \b | update \s+ [\w.`]+ \s+ set \b
         | shutdown (?= \s* (?: -- | \# | ; ) ) | exec (?: ute )? (?= \s* [(@] ) )
  | (?P<word> [a-z_@\x80-\xff] [\w.$\x80-\xff]* | `\w+` ) (?P<call> (?= \s? \( ) )?
  | (?P<logic> && | \|\| )
  | (?P<comparison> <=> | <> | [<>!]= | [=<>] )
  | (?P<arithmetic> [-+/%^|&~] | :: )
  | (?P<sign> [(),;*!] )
  | (?P<other> . )
""")
_LETTERS = {"space": "", "logic": "&", "comparison": "=", "arithmetic": "+", "other": "?"}
_COMMENT_AS_SPACE = verbose(r"/\* [^*]{0,40} \*/")


def shape_of(text: str) -> str:
    if "/*" in text:
        text = _COMMENT_AS_SPACE.sub(" ", _RUN_COMMENT.sub(r" \1 ", text))
    shape = ""
    for token in _TOKEN.finditer(text):
        group = token.lastgroup or ""
        if group in ("word", "call"):
            shape += _letter_of_word(token["word"], is_called=group == "call", before=shape[-1:])
        else:
            shape += token[0] if group == "sign" else _LETTERS.get(group, group)
        if len(shape) == _MOST_TOKENS or shape.endswith(("?", "www")):
            break
    return shape


def _letter_of_word(word: str, is_called: bool, before: str) -> str:
    is_function_too = is_called and word in ("like", "glob", "mod") and before in "S=&(,"
    if word in _WORDS and not is_function_too:
        return _WORDS[word]
    if is_called:
        return "F" if _PROBING_FUNCTION.fullmatch(word) else "f"
    return "T" if _SYSTEM_TABLE.fullmatch(word) else "w"
