##! On the hub or a proxy: the port where workers attach, and the credentials that guard it.

@load ../messages

module ZeekML;

# Only its own workers attach at a proxy.
function own_addr(): addr
	{
	return is_hub ? listen_addr : 127.0.0.1;
	}

function own_port(): port
	{
	return is_hub ? listen_port : 0/tcp;
	}

global listening_on = 0/tcp;

# Zeek cannot close a port, so these include any that have been given up.
global own_ports: set[port];

global credentials_in_use = "";

# By the id of its WebSocket connection: the name of each worker that has shown the secret.
global attached: table[string] of string;

function worker_command(arguments: string): string
	{
	local host = own_addr() == 0.0.0.0 ? 127.0.0.1 : own_addr() == [::] ? [::1] :
	    own_addr();

	return fmt("%s worker --for-zeek %s --zeek-pid %d --host %s %s",
	    safe_shell_quote(command), version, getpid(), host, arguments);
	}

function listen(p: port): bool
	{
	local certificate = credentials_in_use + "/certificate.pem";
	local tls = Cluster::WebSocketTLSOptions($cert_file=certificate,
	    $key_file=credentials_in_use + "/key.pem", $ca_file=certificate,
	    $enable_peer_verification=T);

	if ( ! Cluster::listen_websocket(Cluster::WebSocketServerOptions(
	    $listen_addr=own_addr(), $listen_port=p, $tls_options=tls)) )
		return F;

	listening_on = p;
	add own_ports[p];

	# The keeper guards the port, and tidies up even if Zeek is killed. `zeekml scan` does without.
	if ( |own_ports| == 1 && ( workers > 0 || ! reading_traces() ) )
		system(worker_command(fmt("--keep --port %d --credentials=%s%s </dev/null >/dev/null 2>&1",
		    p, safe_shell_quote(credentials_in_use), is_hub &&
		    credentials == "" ? " --temporary" : "")));

	return T;
	}

event zeek_done() &priority=-10
	{
	if ( is_hub
	    && credentials == ""
	    && credentials_in_use != ""
	    && ! is_tampered_with() )
		piped_exec(fmt("rm -rf -- %s", safe_shell_quote(credentials_in_use)), "");
	}
