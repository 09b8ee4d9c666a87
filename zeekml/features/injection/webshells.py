"""Web shells: their source in an upload, and the programs that some of them are sent as an order."""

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
  | getruntime\(\) | processbuilder | defineclass | processstartinfo | wscript\.shell | assembly\.load
""")
_TAKES_INPUT = verbose(r"""
    \$_(?: post | get | request ) | php://input | request \. (?: getparameter | getreader | getinputstream | form | item
  | binaryread ) | fsockopen | stream_socket_client
""")
_RUN_BY_SERVERS = verbose(r"\. (?: php\d? | phtml | phar | jspx? | as[ph]x? | asa | cer | cfm ) (?: $ | [.;/\s:\x00] )")
_IN_DISGUISE = verbose(r"\. (?: php\d? | phtml | jspx? | aspx? ) [.;\s\x00] .{0,3} (?: jpe?g | png | gif ) $")

_JAVA_CLASS = b"\xca\xfe\xba\xbe\0\0\0"
_ORDERS = (_JAVA_CLASS, b"assert|eval(base", b"MZ\x90\0\x03\0\0\0\x04\0")
"""How a Java class, a PHP order and a .NET assembly begin."""
_KEY_CHARACTERS = frozenset(b"0123456789abcdef")


def web_shell_in(source: str, file_name: str = "") -> Finding:
    """``source`` is a file or a value, in lower case."""
    if "<" not in source or not _SERVER_PAGE.search(source):
        return NOTHING
    if _RUNS_ITS_INPUT.search(source):
        return Finding(CERTAIN, "webshell")
    if _IN_DISGUISE.search(file_name):
        return Finding(CLEAR, "webshell")
    runs, is_page = _RUNS_SOMETHING.search(source), _RUN_BY_SERVERS.search(file_name)
    if runs and _TAKES_INPUT.search(source):
        return Finding(CLEAR if is_page else LIKELY, "webshell")
    if is_page:
        return Finding(LIKELY if runs else DOUBTFUL, "webshell")
    return NOTHING


def order_in(data: bytes, is_packed: bool) -> Finding:
    """A program as a value: a Java class in base64, or any order under an XOR key of hexadecimal digits.

    Such keys are cut from the password's hash. As the start of the order is known, XOR with it lays the key bare.
    """
    if is_packed and data.startswith(_JAVA_CLASS):
        return Finding(CLEAR, "webshell")
    for start in _ORDERS:
        if len(data) > len(start) and data[0] ^ start[0] in _KEY_CHARACTERS:
            key = {byte ^ known for byte, known in zip(data, start, strict=False)}
            if key <= _KEY_CHARACTERS:
                return Finding(CLEAR, "webshell")
    return NOTHING
