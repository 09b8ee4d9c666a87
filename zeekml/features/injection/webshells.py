"""Web shells: their source in an upload, and the programs that some of them are sent as an order."""

from zeekml.features.injection.decoding import unpacked, without_percent
from zeekml.features.injection.findings import CERTAIN, CLEAR, DOUBTFUL, LIKELY, NOTHING, Finding
from zeekml.features.injection.rules import verbose

_SERVER_PAGE = verbose(r"<\?php | <\?= | <\?\s | <%[\s@!=a-z] | <jsp: | runat= ['\"]? server")
_RUNS_ITS_INPUT = verbose(r"""
    (?<! [\w>.] ) (?: eval | assert | system | exec | shell_exec | passthru | popen | proc_open | execute )
    [\s(@]{1,4} (?: \w{1,20} \( @? ){0,3} (?: \$_(?: post | get | request | cookie | server ) | request \s? [.(\[] )
  | \$_(?: post | get | request ) \[ [^\]]{1,30} \] \s? \(                    # the request names the function
  | ` \$_(?: post | get | request )
  | \.exec \( \s? request\.getparameter
  | \b eval \s? \( \s? (?: gzinflate | gzuncompress | base64_decode | str_rot13 ) \s? \(
""")
_RUNS_SOMETHING = verbose(r"""
    (?<! [\w>.] ) (?: eval | assert | system | shell_exec | passthru | popen | proc_open | exec ) \s? \(
  | phpinfo\( | getruntime\(\) | processbuilder | defineclass | processstartinfo | wscript\.shell | assembly\.load
""")
_TAKES_INPUT = verbose(r"""
    \$_(?: post | get | request ) | php://input | request \. (?: getparameter | getreader | getinputstream | form | item
  | binaryread ) | fsockopen | stream_socket_client
""")
_RUN_BY_SERVERS = verbose(r"\. (?: php\d? | phtml | phar | jspx? | as[ph]x? | asa | cer | cfm ) (?: $ | [.;/\s:\x00] )")
_PICTURES_SUFFIX = verbose(r"(?: jpe?g | png | gif ) $")

_JAVA_CLASS = b"\xca\xfe\xba\xbe\0\0\0"
_ORDERS = (_JAVA_CLASS, b"assert|eval(base", b"MZ\x90\0\x03\0\0\0\x04\0")
"""How a Java class, a PHP order and a .NET assembly begin."""
_PICTURES = (b"\x89PNG", b"GIF8", b"\xff\xd8\xff")
_KEY_CHARACTERS = frozenset(b"0123456789abcdef")

_POST_TO_A_PAGE = verbose(r"post \s [^\s?]{1,200} \. (?: php | jspx? | as[ph]x? ) \s")
_ONLY_BASE64 = verbose(r"( \w{1,20} = )? ( (?: [A-Za-z0-9+/] | %2[BbFf] ){1000} ) [\w+/%]* ={0,2} _? \s*")
_VALUES_IN_CIPHERTEXT = 225
"""Of the 256 values of a byte, 750 random bytes have about 242."""
_OPENS_A_TUNNEL = verbose(r"cmd=connect & target=[\w.-]{1,100} & port=\d | proxy & port=\d{1,5} & ip=\d")


def web_shell_in(source: str, file_name: str = "") -> Finding:
    """``source`` is a file or a value, in lower case."""
    if "<" not in source or not _SERVER_PAGE.search(source):
        return NOTHING
    if _RUNS_ITS_INPUT.search(source):
        return Finding(CERTAIN, "webshell")
    runs, is_page = _RUNS_SOMETHING.search(source), _RUN_BY_SERVERS.search(file_name)
    if runs and _TAKES_INPUT.search(source):
        return Finding(CLEAR if is_page else LIKELY, "webshell")
    if is_page:
        return Finding(LIKELY if runs else DOUBTFUL, "webshell")
    return NOTHING


def disguised_page_in(source: str, file_name: str, claims_to_be_picture: bool) -> Finding:
    """An upload that a server would run, dressed up to pass a check for pictures."""
    is_dressed_up = claims_to_be_picture or source.startswith("gif8") or _PICTURES_SUFFIX.search(file_name)
    if is_dressed_up and _RUN_BY_SERVERS.search(file_name) and _SERVER_PAGE.search(source):
        return Finding(CLEAR, "webshell")
    return NOTHING


def order_in(data: bytes, is_packed: bool) -> Finding:
    """A program as a value: a Java class in base64 or behind a picture, or any order under an XOR key.

    Such keys are hexadecimal digits, cut from the password's hash. The start of an order is known, so XOR with
    it lays the key bare.
    """
    if is_packed and data.startswith(_JAVA_CLASS):
        return Finding(CLEAR, "webshell")
    if data.startswith(_PICTURES) and _JAVA_CLASS in data:
        return Finding(CLEAR, "webshell")
    for start in _ORDERS:
        if len(data) > len(start) and data[0] ^ start[0] in _KEY_CHARACTERS:
            key = {byte ^ known for byte, known in zip(data, start, strict=False)}
            if key <= _KEY_CHARACTERS:
                return Finding(CLEAR, "webshell")
    return NOTHING


def encrypted_order_in(head: str, body: str) -> Finding:
    """A page is posted kilobytes of ciphertext and nothing else, by a program that poses as a browser.

    A browser's own posts name their Origin, and its forms their Referer too. ``head`` is in lower case.
    """
    only_base64 = _POST_TO_A_PAGE.match(head) and _ONLY_BASE64.fullmatch(body)
    if not only_base64:
        return NOTHING
    field, start = only_base64.groups()
    if len(set(unpacked(without_percent(start)))) < _VALUES_IN_CIPHERTEXT:
        return NOTHING
    poses_as_browser = "mozilla/5" in head and "\naccept-language:" in head
    names_its_page = "\norigin:" in head or (field and "\nreferer:" in head)
    return Finding(LIKELY if poses_as_browser and not names_its_page else DOUBTFUL, "webshell")


def tunnel_in(query: str) -> Finding:
    """A page is told to connect to another host, and to pass traffic on."""
    return Finding(CLEAR, "webshell") if _OPENS_A_TUNNEL.match(query) else NOTHING
