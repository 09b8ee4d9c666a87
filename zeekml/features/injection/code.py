"""Code for the server: PHP, Java's expression languages, templates, XML entities, gadgets, and other query languages.

``ANYWHERE`` holds what no ordinary request says, even inside a document. ``IN_A_VALUE`` holds what source code says
too, so most of its patterns go by how the value starts.
"""

from zeekml.features.injection.findings import CERTAIN, CLEAR, DOUBTFUL, LIKELY
from zeekml.features.injection.rules import Rule, Rules, any_of

_PHP_RUNS = any_of("eval assert system exec shell_exec passthru popen proc_open pcntl_exec create_function")
_PHP_UNPACKS = any_of("base64_decode gzinflate gzuncompress str_rot13 urldecode hex2bin")
_COMMAND = any_of("id ls dir pwd whoami uname cat echo wget curl ping net ipconfig ifconfig cmd bash sh nc /bin")
_STAND_IN = r"""^ [^\s'";]{0,40} ['"]? [)\]}]{0,3} \s? [;.,+|{$]{0,3} \s? @?"""
"""The start of a value, up to where it has ended the string or statement that it was put into."""
_TEMPLATE = r"(?: \{\{ | [$\#*%@]\{ | <%= | \{% )"

ANYWHERE = Rules(
    Rule("code", CERTAIN, example="%{(#_memberaccess=x)}", clues="memberaccess ognl xwork opensymphony", pattern=r"""
        \#_memberaccess | @ognl\.ognlcontext@ | \#context \[ ['"] (?: xwork | com\.opensymphony )
      | \# \w{1,20} \.get\( ['"] com\.opensymphony | \[ ['"] com\.opensymphony\.xwork2
    """),
    Rule("code", CLEAR, example="t(java.lang.runtime).x()", clues="java. javax. apache. freemarker.", pattern=r"""
        @ (?: java | org\.apache ) \. [\w.]{1,60} @ \w{1,30} \(                # a static call in OGNL
      | \b t \s? \( java\.(?: lang | net | io ) \. \w{1,30} \) \.               # the same in Spring's language
      | forname \( \\? ['"] (?: java\.lang\.(?: runtime | processbuilder ) | javax\.script )
      | freemarker\.template\.utility\.(?: execute | objectconstructor ) ['"]
      | new \s java\.lang\.processbuilder | java\.lang\.runtime\.getruntime\(\)\.exec
    """),
    Rule("code", CLEAR, example="class.module.classloader.x=1", clues="classloader", pattern=r"""
        (?: ^ | [&?] ) class \. (?: module \. )? classloader [.\[]
    """),
    Rule("code", CLEAR, example="-d allow_url_include=1", clues="allow_url_include auto_prepend_file", pattern=r"""
        [-\xad]d [\s+]? (?: allow_url_include | auto_prepend_file )              # options for php-cgi
    """),
    Rule("code", CLEAR, example=r"\think\app/invokefunction", clues="think\\ __construct", pattern=r"""
        think\\ (?: app | container | request | view | template ) [\\/] | _method=__construct
    """),
    Rule("code", CLEAR, example="''.__class__.__mro__", clues="__", pattern=r"""
        (?: '' | "" | \(\) | \[\] ) \.__class__\.__(?: mro | bases? )__
      | \.__globals__ (?: \.__builtins__ | \[ ['"] (?: os | __builtins__ ) | \.os\. )
      | __import__\( ['"] (?: os | subprocess ) ['"] \) \. (?: system | popen | check_output | run )
    """),
    Rule("code", CLEAR, example="process.mainmodule.require('x')", clues="mainmodule constructor", pattern=r"""
        process\.mainmodule\.(?: require | constructor ) | constructor\.constructor\( ['"]
    """),
    Rule("query", CLEAR, example='{"password":{"$ne":1}}', clues='"$', pattern=r"""
        " (?: pass (?: word | wd )? | pwd ) " \s? : \s? \{ \s? "\$ (?: ne | gt | regex | nin ) "       # MongoDB
    """),
    Rule("entity", CLEAR, example='<!entity x system "file:///x">', clues="<!entity", pattern=r"""
        <!entity \s{1,9} (?: %\s{1,9} )? [\w.-]{1,40} \s{1,9} system \s{1,9} \\? ['"] (?: [a-z]{3,8} : | / )
      | <!entity \s{1,9} \w{1,40} \s{1,9} ['"] (?: &\w{1,40}; ){5}              # entities that multiply
    """),
    Rule("entity", CLEAR, example='<xi:include href="file:///x"/>', clues=":include", pattern=r"""
        <xi:include \s [^>]{0,100} href= ['"] file:
    """),
    Rule("gadget", CLEAR, example='<void class="java.lang.processbuilder">', clues="java. javax. sun.", pattern=r"""
        (?: class= ['"] | < ) java\.lang\.(?: processbuilder | runtime ) ['">]  # XMLDecoder and XStream
      | <java [^>]{0,60} java\.beans\.xmldecoder
      | !! (?: javax\.script | java\.net\.urlclassloader | com\.sun\. )         # SnakeYAML
      | "@type" \s? : \s? " [l\[]{0,2} (?: com\.sun\. | java\.net\.inet | java\.lang\.(?: class | autocloseable ) )
      | " com\.sun\.rowset\.jdbcrowsetimpl "
    """),
    Rule("gadget", CLEAR, example="\xac\xed\0\5sr invokertransformer", clues="\xac\xed\0\5", pattern=r"""
        invokertransformer | instantiatetransformer | templatesimpl | beancomparator | annotationinvocationhandler
      | badattributevalueexpexception | methodclosure | tiedmapentry | jdbcrowsetimpl | bsh\.xthis
    """),
    Rule("gadget", CLEAR, example="!!python/object/apply:os.x", clues="!!python system _$$nd", pattern=r"""
        !!python/object/(?: apply | new ) : (?: os | subprocess | builtins )
      | \b c (?: os | posix ) \n system \n                                       # a pickle
      | system\.windows\.data\.objectdataprovider | _\$\$nd_func\$\$_
    """),
    Rule("gadget", CLEAR, example='o:9:"monolog\\x":1:{', clues=':{', pattern=r"""
        o: \+? \d{1,3} :" (?: monolog\\ | guzzlehttp\\ | illuminate\\broadcasting | think\\ | jdatabasedriver )
    """),
)  # fmt: skip

IN_A_VALUE = Rules(
    Rule("webshell", CERTAIN, example="@eval(base64_decode($_post[z0]));", clues="$_ _decode gz rot13", pattern=rf"""
        {_STAND_IN} (?: eval | assert ) [\s\x01]? \( \s? @? (?: \$_(?: post | get | request ) | {_PHP_UNPACKS} \s? \( )
    """),
    Rule("webshell", CLEAR, example='@ini_set("display_errors","0");@set_time_limit(0);', clues="(0);", pattern=r"""
        # How the programs that drive web shells begin each order
        ^ @? ini_set \( ['"] display_errors [^;]{0,12} ; \s{0,4} @? set_time_limit
      | ^ \s? @? (?: error_reporting | set_time_limit ) \(0\); \s{0,4} (?: @ | function \s main | header\( )
    """),
    Rule("webshell", CLEAR, example='response.write("->|");eval(x)', clues="eval execute", pattern=r"""
        ^ (?: response\.write\( | var \s err:exception | execute \s? \( \s? " | eval \s? \( \s? " ex )
        .{0,300} (?: frombase64string | on \s error \s resume | response\.end | eval\( )
    """),
    Rule("code", CLEAR, example="';system('id');", clues="(", pattern=rf"""
        {_STAND_IN} (?:
            phpinfo \s? \( \s? -?\d? \) \s? (?: [;}}] | $ )
          | (?: os\. )? {_PHP_RUNS} \s? \( \s? (?: \$_[a-z]{{3,7}} \[ | ['"]? {_COMMAND} [\s'")/] )
          | (?: print | echo | die | exit | var_dump | print_r ) [\s(]{{1,2}} md5 \s? \( ['"]? \w{{1,40}} ['"]? \)
          | file_put_contents \s? \( [^)]{{0,100}} (?: <\? | base64_decode | \$_ )
          | response\.write \( \d{{1,12}} \s? [*+] \s? \d
          | require \( ['"] child_process ['"] \) \. (?: exec | spawn )
          | runtime\.getruntime\(\)\.exec \( ['"] )
      | ^ ['"] [\w\s/.-]{{1,100}} ['"] \.execute\(\)                             # Groovy
    """),
    Rule("code", CLEAR, example="<?php system('x'); ?>", clues="<?", pattern=rf"""
        ^ \S{{0,40}} \s? <\? (?: php | = | \s ) .{{0,200}}
        (?: \b (?: {_PHP_RUNS} | phpinfo | md5 | {_PHP_UNPACKS} | file_put_contents ) \s? \( | `\$_ )
    """),
    Rule("code", CLEAR, example="php://filter/resource=x", clues=":// data:", pattern=r"""
        (?: ^ | ^/ [\w/]{0,100} / ) (?: php:// (?: input $ | filter/ ) | expect://\w | phar://\S | zip://\S{1,200} \#
            | data: (?: // )? text/plain (?: ;base64,pd9wa | ,<\? )
            | (?: gopher | dict ) :// [\w.]{1,60} :\d{2,5} /[_a-z] )
    """),
    Rule("code", LIKELY, example="http://a.invalid/x.txt??", clues=".txt", pattern=r"""
        ^ (?: https? | ftp ) :// \S{1,200} \.txt (?: \?{2,9} | \?? \x00 ) $   # a remote file, with the suffix cut off
    """),
    Rule("code", CLEAR, example="{{7*7}}", clues="{ <%=", pattern=rf"""
        ^ \S{{0,20}} {_TEMPLATE} \s? \(? \d{{1,12}} \s? \* \s? '? \d{{1,12}} '? \)? \s? (?: \}} | %> ) \S{{0,20}} $
    """),
    Rule("code", CLEAR, example="${x.getruntime().exec('y')}", clues="{ <%=", pattern=rf"""
        {_TEMPLATE} [^{{}}<]{{0,200}} (?: getruntime\(\) | \.getclass\(\)\. | __(?: globals | subclasses | builtins )__
                                     | _self\.env | \.popen\( | \(\# \w{{1,20}} = )
      | \{{php\}} | \{{\{{ \s? \[ ['"] [^\]]{{1,60}} \] \s? \| \s? (?: filter | map ) \( ['"] system
    """),
    Rule("code", LIKELY, example="__proto__[admin]", clues="proto", pattern=r"""
        ^ (?: \w{1,30} \[ )? (?: __proto__ \]? [.\[] | constructor \]? \[ prototype \] \[ ) \w{1,40} \]? $
    """),
    Rule("code", CLEAR, example="mail[#post_render][]", clues="[#", pattern=r"""
        \[\# (?: post_render | pre_render | lazy_builder | access_callback ) \]    # Drupal's render arrays
    """),
    Rule("query", LIKELY, example="password[$ne]", clues="[$", pattern=r"""
        ^ (?: pass (?: word | wd )? | pwd | token ) \[\$ (?: ne | gt | regex | nin ) \] $
    """),
    Rule("query", LIKELY, example="';return true;//", clues="return this.", pattern=r"""
        ^ \w{0,40} ['"] \s? (?: ; \s? return \s (?: true | ['"1] ) | (?: \|\| | && ) \s? this\.\w{1,30} [.\[] )
    """),
    Rule("query", LIKELY, example="*)(uid=*", clues=")(", pattern=r"""
        ^ [\w*]{1,40} \){1,3} \( (?: (?: [|&!] \(? )? [a-z]{2,20} = \S | [|&] \) )     # LDAP
    """),
    Rule("query", LIKELY, example="'] | //*[x='", clues="//", pattern=r"^ \w{0,40} ['\"] \)? \] \s? \| \s? //"),
    Rule("splitting", LIKELY, example="x\r\nset-cookie: a=b", clues="set-cookie: location: content-", pattern=r"""
        ^ \S{0,200} [\r\n]{1,2} \s? (?: set-cookie: \s? [\w-]{1,40} = | location: \s? (?: https?: )? //
                                     | content-length: \s? 0 [\r\n]{2,4} http/ )
    """),
    Rule("code", DOUBTFUL, example="<?php echo 1;", clues="<?php", pattern=r"<\?php"),
)  # fmt: skip
