##! Whoever joins Zeek's bus can read every topic and raise any event. So all that zeekml says
##! there is signed, and where the bus is open, payload goes through a folder instead.
##! zeekml/sensors/zeek/credentials.py is the other end.

@load base/frameworks/input
@load ./tampering

module ZeekML;

# Both are empty until ``load_secret`` has succeeded. A sensor on another machine than the
# hub never has a spool.
global secret = "";
global spool = "";

# ``load_secret`` is over. Without success, the secret is empty.
global secret_loaded: hook(folder: string, found_secret: string,
    found_spool: string);

function sign_with(key: string, purpose: string, text: string): string
	{
	return sha256_hash(key, sha256_hash(key, purpose, ":", text));
	}

function sign(purpose: string, text: string): string
	{
	return sign_with(secret, purpose, text);
	}

function is_signed(purpose: string, text: string, signature: string): bool
	{
	# Hashed once more, so that the time of the comparison tells nothing.
	return secret != ""
	    && ! is_tampered_with()
	    && sha256_hash(signature) == sha256_hash(sign(purpose, text));
	}

function is_set(id: string): bool
	{
	local value = lookup_ID(id);
	return value is string
	    && ( value as string ) !in set("", "<unknown id>", "<no ID value>");
	}

function broker_authenticates(): bool
	{
	return ! Broker::disable_ssl
	    && Broker::ssl_certificate != ""
	    && ( Broker::ssl_cafile != "" || Broker::ssl_capath != "" );
	}

function cluster_authenticates(): bool
	{
	if ( Cluster::backend == Cluster::CLUSTER_BACKEND_BROKER )
		return broker_authenticates();

	return is_set("Cluster::Backend::ZeroMQ::curve_server_publickey");
	}

# Neither certificates nor CURVE guard a WebSocket port. zeekctl opens its own on the manager, but from
# a handler that every node has, so all nodes come to the same answer.
function will_open_websocket(): bool
	{
	return "listen_websocket" in cat(zeek_init);
	}

# With -O ZAM a handler's text is gone once all scripts are loaded. zeekctl's comes before ours.
const opens_websocket_early = will_open_websocket();

# Under zeekctl even a standalone Zeek listens to anyone. A closed bus opens when a stranger joins.
function starts_open(): bool
	{
	if ( allow_cleartext )
		return F;

	if ( opens_websocket_early || will_open_websocket() )
		return T;

	if ( Cluster::is_enabled() )
		return ! cluster_authenticates();

	for ( _, argument in zeek_args() )
		if ( argument == "zeekctl" || /controllee/ in argument )
			return T;

	return F;
	}

global bus_is_open = F;

event zeek_init() &priority=20
	{
	bus_is_open = starts_open();
	set_peer_standing(allow_cleartext || broker_authenticates() ? "trusted" :
	    "watched");
	}

function stranger_joined()
	{
	if ( ! allow_cleartext )
		bus_is_open = T;
	}

event Broker::peer_added(endpoint: Broker::EndpointInfo, msg: string)
	{
	if ( ! Cluster::is_enabled() )
		stranger_joined();
	}

type Line: record {
	text: string;
};

global secret_stream = "";

global loading_from = "";
global loaded_lines: vector of string;

event secret_line(description: Input::EventDescription, kind: Input::Event,
    text: string)
	{
	if ( ! is_remote_event() )
		loaded_lines += text;
	}

# The folder's name may have come over the bus. So it counts only if its key is our own and private,
# and it is used by its real path, which nobody else can point elsewhere.
function load_secret(folder: string)
	{
	if ( loading_from != "" || folder == "" || is_tampered_with() )
		return;

	local steps = vector(fmt("cd -P -- %s", safe_shell_quote(folder)),
	    "test -O key.pem", "test -z \"$(find -L key.pem -perm -004)\"",
	    "mkdir -p -m 700 spool", "cd -P spool", "test -O .", "chmod 700 .",
	    "pwd", "cat ../key.pem");

	secret_stream = unique_id("zeekml-secret-");
	loading_from = folder;
	loaded_lines = vector();
	Input::add_event(Input::EventDescription($name=secret_stream, $source=fmt(
	    "(%s) 2>/dev/null; true |", join_string_vec(steps, " && ")),
	    $reader=Input::READER_RAW, $mode=Input::MANUAL, $fields=Line,
	    $want_record=F, $ev=secret_line));
	}

event Input::end_of_data(name: string, source: string)
	{
	if ( name != secret_stream || is_remote_event() )
		return;

	local folder = loading_from;
	local lines = loaded_lines;

	loading_from = "";
	loaded_lines = vector();
	Input::remove(name);

	if ( |lines| > 1 )
		hook secret_loaded(folder, sha256_hash(join_string_vec(lines[1:], "")),
		    lines[0]);
	else
		hook secret_loaded(folder, "", "");
	}
