##! On the hub: the port where workers attach, and the credentials that guard it.

@load ../messages

module ZeekML;

global listening_on = 0/tcp;
global credentials_in_use = "";

function worker_command(arguments: string): string
	{
	return fmt("%s worker --for-zeek %s --zeek-pid %d %s", safe_shell_quote(
	    command), version, getpid(), arguments);
	}

# Zeek accepts nobody, and cannot end, while one connection stalls in its TLS handshake. A child
# process inherits Zeek's sockets, and so can drop that connection.
function clear_port_command(): string
	{
	return worker_command(fmt("--clear-port --port %d </dev/null >/dev/null 2>&1",
	    listening_on));
	}

function listen(p: port): bool
	{
	local certificate = credentials_in_use + "/certificate.pem";
	local tls = Cluster::WebSocketTLSOptions($cert_file=certificate,
	    $key_file=credentials_in_use + "/key.pem", $ca_file=certificate,
	    $enable_peer_verification=T);

	if ( ! Cluster::listen_websocket(Cluster::WebSocketServerOptions(
	    $listen_addr=listen_addr, $listen_port=p, $tls_options=tls)) )
		return F;

	listening_on = p;

	# The keeper guards the port, and tidies up even if Zeek is killed. `zeekml scan` does without.
	if ( workers > 0 || ! reading_traces() )
		system(worker_command(fmt("--keep --port %d --credentials=%s%s </dev/null >/dev/null 2>&1",
		    p, safe_shell_quote(credentials_in_use), credentials == "" ?
		    " --temporary" : "")));

	return T;
	}

event zeek_done() &priority=-10
	{
	if ( listening_on != 0/tcp && ! reading_traces() )
		piped_exec(clear_port_command() + "; true", "");

	if ( credentials == "" && credentials_in_use != "" )
		piped_exec(fmt("rm -rf -- %s", safe_shell_quote(credentials_in_use)), "");
	}
