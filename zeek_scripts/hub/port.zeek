##! On the hub: the port where workers attach, and the credentials that guard it.

@load ../messages

module ZeekML;

global listening_on = 0/tcp;
global credentials_in_use = "";

# By the id of its WebSocket connection: the name of each worker that has shown the secret.
global attached: table[string] of string;

function worker_command(arguments: string): string
	{
	return fmt("%s worker --for-zeek %s --zeek-pid %d %s", safe_shell_quote(
	    command), version, getpid(), arguments);
	}

# Zeek accepts nobody, and cannot end, while one connection stalls in its TLS handshake. A child
# process with the right to debug Zeek can borrow its sockets, and drop that connection.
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
	# A short replay would notice the time that Python takes to start, so it first looks whether
	# anyone but its workers is connected.
	local only_workers = fmt("test $(cat /proc/net/tcp* 2>/dev/null | grep -c ':%s [0-9A-F:]* 01 ') -le %d",
	    to_upper(fmt("%04x", port_to_count(listening_on))), |attached|);

	if ( listening_on != 0/tcp )
		piped_exec(fmt("%s || %s; true", reading_traces() ? only_workers : "false",
		    clear_port_command()), "");

	if ( credentials == "" && credentials_in_use != "" )
		piped_exec(fmt("rm -rf -- %s", safe_shell_quote(credentials_in_use)), "");
	}
