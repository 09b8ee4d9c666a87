##! On the hub: starts workers, listens for them, and starts another when one is lost.
##!
##! Timers stand still while a replay waits, so this runs on input events alone. A launched
##! worker prints "ready", a port and a credentials folder, or else what is wrong. It closes
##! its output once it is attached.

@load base/frameworks/input
@load ./workers

module ZeekML;

# A replay gives up after this many failures in a row; a live sensor keeps trying.
const max_failures = 3;
const retry_interval = 10secs;

type Line: record {
	text: string;
};

type Launch: record {
	ready: bool &default=F;
	said: string &default="";
};

# By name, which is both the worker's and that of its input stream.
global launching: table[string] of Launch;
global launched: set[string];
global launches = 0;
global failures = 0;

global listening_on = 0/tcp;
global credentials_in_use = "";

# No worker could be started for a replay.
global launch_failed: hook();

global launch: event();

function listen(p: port, folder: string): bool
	{
	local certificate = folder + "/certificate.pem";
	local tls = Cluster::WebSocketTLSOptions($cert_file=certificate,
	    $key_file=folder + "/key.pem", $ca_file=certificate,
	    $enable_peer_verification=T);

	credentials_in_use = folder;

	if ( Cluster::listen_websocket(Cluster::WebSocketServerOptions(
	    $listen_addr=listen_addr, $listen_port=p, $tls_options=tls)) )
		listening_on = p;

	return listening_on == p;
	}

function fail(why: string)
	{
	if ( ++failures == 1 )
		alarm(Worker_Down, why, "");

	absence_known = T;
	stop_awaiting_one();
	announce();

	if ( reading_traces() )
		hook launch_failed();
	else
		schedule retry_interval { launch() };
	}

event launcher_said(description: Input::EventDescription, kind: Input::Event,
    text: string)
	{
	local state = launching[description$name];
	local words = split_string_n(text, / /, F, 2);

	if ( |words| < 3 || words[0] != "ready" )
		{
		if ( strip(text) != "" )
			state$said = text;

		return;
		}

	state$ready = T;

	if ( listening_on != 0/tcp )
		return;

	local p = count_to_port(to_count(words[1]), tcp);

	if ( ! listen(p, words[2]) )
		return;

	local more = 1;

	while ( ++more <= workers )
		event launch();
	}

event launch()
	{
	if ( zeek_is_terminating() )
		return;

	local name = fmt("zeekml-%d-%d", getpid(), ++launches);
	local p = listening_on != 0/tcp ? listening_on : listen_port;
	local host = listen_addr == 0.0.0.0 ? 127.0.0.1 : listen_addr == [::] ? [::1] :
	    listen_addr;
	local line = fmt("%s worker --for-zeek %s --name %s --host %s --port %d",
	    safe_shell_quote(command), version, name, host, p);

	for ( flag, value in table(["credentials"] = listening_on != 0/tcp ?
	    credentials_in_use : credentials, ["models"] = models, [
	    "calibration"] = calibration, ["allow-list"] = allow_list) )
		if ( value != "" )
			line += fmt(" --%s=%s", flag, safe_shell_quote(value));

	if ( workers == 0 )
		line += " --credentials-only";

	launching[name] = Launch();
	Input::add_event(Input::EventDescription($name=name,
	    $source=line + " </dev/null 2>&1 & |", $reader=Input::READER_RAW,
	    $mode=Input::MANUAL, $fields=Line, $want_record=F,
	    $ev=launcher_said));
	}

event Input::end_of_data(name: string, source: string)
	{
	if ( name !in launching )
		return;

	local state = launching[name];
	delete launching[name];
	Input::remove(name);

	if ( name in heard )
		add launched[name];
	else if ( ! state$ready )
		fail(fmt("the worker did not start (%s). Mend that, or install version %s of the zeekml Python package and put `%s` on Zeek's PATH or in ZeekML::command.",
		    state$said, version, command));
	else if ( listening_on == 0/tcp )
		fail(fmt("cannot listen on %s; check ZeekML::listen_addr and ZeekML::listen_port.",
		    listen_addr));
	else if ( workers > 0 )
		fail(fmt("the worker started but did not attach (%s). Run `zeekml doctor`.",
		    state$said));
	}

event reply(worker: string, r: Reply)
	{
	failures = 0;
	}

hook worker_lost(name: string)
	{
	if ( name !in launched )
		{
		if ( reading_traces() && |heard| == 0 && workers == 0 )
			hook launch_failed();

		return;
		}

	delete launched[name];

	if ( ! reading_traces() )
		schedule 1sec { launch() };
	else if ( ++failures < max_failures )
		event launch();
	else
		hook launch_failed();
	}

# Not in zeek_init itself, where a failure to listen would end Zeek.
event open_hub()
	{
	if ( reading_traces() )
		awaited = workers;

	if ( workers == 0 && ( listen_port == 0/tcp || credentials == "" ) )
		fail("with ZeekML::workers at 0, set ZeekML::listen_port and ZeekML::credentials.");
	else if ( workers > 0 || file_size(credentials + "/certificate.pem") <= 0 )
		event launch();
	else if ( ! listen(listen_port, credentials) )
		fail(fmt("cannot listen on %s port %s.", listen_addr, listen_port));
	}

event zeek_init() &priority=-10
	{
	if ( is_hub && ( reading_traces() || reading_live_traffic() || ! is_sensor ) )
		event open_hub();
	}

event zeek_done()
	{
	if ( credentials != "" || credentials_in_use == "" )
		return;

	for ( _, name in vector("/key.pem", "/certificate.pem") )
		unlink(credentials_in_use + name);

	rmdir(credentials_in_use);
	}
