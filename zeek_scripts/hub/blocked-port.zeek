##! On the hub: while one connection stalls in its TLS handshake, Zeek accepts nobody on that port, and
##! cannot end. zeekml/worker/blocked_port.py drops that connection if it may, or else names a fresh port.
##!
##! Python takes a while to start, so the shell first looks whether there is any need.

@load base/frameworks/input
@load ./port

module ZeekML;

global port_check_stream = "";

# Linux's table of sockets has ports and states in hex: 01 is established, and 0A listening.
function count_sockets_command(ports: set[port], state: string): string
	{
	local numbers: vector of string;

	for ( p in ports )
		numbers += to_upper(fmt("%04x", port_to_count(p)));

	return fmt(
	    "$(cat /proc/net/tcp* 2>/dev/null | grep -cE ':(%s) [0-9A-F:]* %s')",
	    join_string_vec(numbers, "|"), state);
	}

# Returns whether that is what a child process has said.
function move_port_if_asked(text: string): bool
	{
	if ( text != /move [0-9]+/ )
		return F;

	local blocked = listening_on;

	if ( is_tampered_with() || ! listen(count_to_port(to_count(text[5:]), tcp)) )
		return T;

	# For workers that run as a service.
	local announcement = open(fmt("%s/%s.port", spool, own_run));
	write_file(announcement, cat(port_to_count(listening_on)));
	close(announcement);

	alarm(Worker_Down, fmt("an idle connection blocks port %s, so Zeek now also listens on %s. Workers on this machine follow by themselves. For others, end that connection; `ss -tnp sport = %d` shows it.",
	    blocked, listening_on, blocked), cat(blocked));
	return T;
	}

event port_check_said(description: Input::EventDescription, kind: Input::Event,
    text: string)
	{
	if ( ! is_remote_event() )
		move_port_if_asked(text);
	}

# For workers that run as a service. One that Zeek has started sees to this itself.
function check_port()
	{
	if ( port_check_stream != "" || listening_on == 0/tcp )
		return;

	# A listening socket's second number counts those who wait to be accepted.
	local with_queue = count_sockets_command(set(listening_on),
	    "0A [0-9A-F]*:0*[1-9A-F]");
	local helper = worker_command(fmt("--clear-port --port %d", listening_on));

	port_check_stream = unique_id("zeekml-port-");
	Input::add_event(Input::EventDescription($name=port_check_stream, $source=fmt(
	    "test %s = 0 || %s </dev/null 2>/dev/null; true |", with_queue,
	    helper), $reader=Input::READER_RAW, $mode=Input::MANUAL,
	    $fields=Line, $want_record=F, $ev=port_check_said));
	}

event Input::end_of_data(name: string, source: string)
	{
	if ( name != port_check_stream || is_remote_event() )
		return;

	port_check_stream = "";
	Input::remove(name);
	}

event zeek_done() &priority=-9
	{
	if ( is_tampered_with() || |own_ports| == 0 )
		return;

	# Should Zeek have to be killed, its last rows have then left for the logger.
	if ( Cluster::is_enabled() )
		Broker::flush_logs();

	for ( p in own_ports )
		piped_exec(fmt("test %s -le %d || %s </dev/null; true", count_sockets_command(
		    own_ports, "01"), |attached|, worker_command(fmt(
		    "--let-end --port %d", p))), "");
	}
