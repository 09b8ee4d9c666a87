##! On the hub or a proxy: starts workers, listens for them, and starts another when one is lost.
##!
##! Timers stand still while a replay waits, so this runs on input events alone. A launched
##! worker prints "ready", a port and a credentials folder, or else what is wrong. It closes
##! its output once it is attached. One that ends without a word has been killed.

@load base/frameworks/input
@load ./workers

module ZeekML;

# A replay gives up after this many failures in a row; a live sensor keeps trying.
const max_failures = 3;
const retry_interval = 10secs;

type Launch: record {
	ready: bool &default=F;
	said: string &default="";
};

# By name, which is both the worker's and that of its input stream.
global launching: table[string] of Launch;
const launched_prefix = is_hub ? fmt("zeekml-%d-", getpid()) : fmt(
    "zeekml-%s-%d-", gsub(Cluster::node, /[^[:alnum:]]/, "_"), getpid());
global launches = 0;
global failures = 0;

global offered_port = 0/tcp;

# No worker could be started for a replay.
global launch_failed: hook();

# The capture ends in the middle of a packet, after so many whole ones.
global capture_is_cut: hook(whole_packets: count);

global launch: event();

function fail(why: string)
	{
	if ( ++failures == 1 || reading_traces() )
		alarm(Worker_Down, why, "");

	absence_known = T;
	stop_awaiting_one();
	announce();

	if ( reading_traces() )
		hook launch_failed();
	else
		schedule retry_interval { launch() };
	}

function open_port()
	{
	if ( ! listen(offered_port) )
		{
		fail(fmt("cannot listen on %s port %s; check ZeekML::listen_addr and ZeekML::listen_port.",
		    own_addr(), offered_port));
		return;
		}

	# The first worker may have been killed meanwhile.
	local more = |launching|;

	while ( ++more <= own_workers() )
		event launch();
	}

event launcher_said(description: Input::EventDescription, kind: Input::Event,
    text: string)
	{
	if ( is_remote_event() )
		return;

	local state = launching[description$name];
	local words = split_string_n(text, / /, F, 2);

	if ( move_port_if_asked(text) )
		return;

	if ( text == /cut [0-9]+/ )
		{
		hook capture_is_cut(to_count(words[1]));
		return;
		}

	if ( |words| < 3 || words[0] != "ready" )
		{
		if ( strip(text) != "" )
			state$said = text;

		return;
		}

	state$ready = T;

	if ( listening_on != 0/tcp )
		return;

	offered_port = count_to_port(to_count(words[1]), tcp);

	if ( ! is_hub )
		{
		open_port();
		return;
		}

	credentials_in_use = words[2];
	load_secret(credentials_in_use);
	}

hook secret_loaded(folder: string, found_secret: string, found_spool: string)
	{
	if ( ! is_hub )
		return;

	secret = found_secret;
	spool = found_spool;

	if ( secret == "" )
		fail(fmt("%s needs a key.pem that belongs to Zeek's user and that others cannot read, and room for a spool.",
		    folder));
	else
		open_port();
	}

event launch()
	{
	if ( is_remote_event() || zeek_is_terminating() || is_tampered_with() )
		return;

	local name = cat(launched_prefix, ++launches);
	local p = listening_on != 0/tcp ? listening_on : own_port();
	local line = worker_command(fmt("--name %s --port %d", name, p));

	local paths: table[string] of string;

	paths["credentials"] = listening_on != 0/tcp || ! is_hub ? credentials_in_use :
	    credentials;
	paths["models"] = models;
	paths["calibration"] = calibration;
	paths["allow-list"] = allow_list;
	paths["site"] = site;
	# zeekctl empties a node's working folder, but not this one.
	paths["spare-folder"] = Cluster::default_store_dir;

	for ( flag, value in paths )
		if ( value != "" )
			line += fmt(" --%s=%s", flag, safe_shell_quote(value));

	if ( own_workers() == 0 )
		line += " --credentials-only";
	else if ( listening_on != 0/tcp )
		line += " --listening";
	else if ( reading_traces() )
		line += " --capture=" + safe_shell_quote(packet_source()$path);

	launching[name] = Launch();
	Input::add_event(Input::EventDescription($name=name,
	    $source=line + " </dev/null 2>&1 & |", $reader=Input::READER_RAW,
	    $mode=Input::MANUAL, $fields=Line, $want_record=F,
	    $ev=launcher_said));
	}

event Input::end_of_data(name: string, source: string)
	{
	if ( name !in launching || is_remote_event() )
		return;

	local state = launching[name];
	delete launching[name];
	Input::remove(name);

	if ( name in names_used
	    || ( state$ready && ( own_workers() == 0 || listening_on == 0/tcp ) ) )
		return;

	if ( state$said == "" && reading_traces() && ++failures < max_failures )
		event launch();
	else if ( ! state$ready )
		fail(fmt("the worker did not start (%s). Mend that, or install version %s of the zeekml Python package and put `%s` on Zeek's PATH or in ZeekML::command.",
		    state$said, version, command));
	else
		fail(fmt("the worker started but did not attach (%s). Run `zeekml doctor`.",
		    state$said));
	}

hook batch_answered()
	{
	failures = 0;
	}

hook worker_lost(name: string)
	{
	if ( ! starts_with(name, launched_prefix) )
		{
		if ( reading_traces() && |working| == 0 && workers == 0 )
			hook launch_failed();
		}
	else if ( ! reading_traces() )
		schedule 1sec { launch() };
	else if ( ++failures < max_failures )
		event launch();
	else
		{
		stop_awaiting_one();
		announce();
		hook launch_failed();
		}
	}

# Not in zeek_init itself, where a failure to listen would end Zeek.
event open_hub()
	{
	if ( is_remote_event() )
		return;

	if ( reading_traces() )
		awaited = workers;
	else
		schedule 1sec { check_workers() };

	if ( has_service_workers() && ( listen_port == 0/tcp || credentials == "" ) )
		fail("with ZeekML::workers at 0, set ZeekML::listen_port and ZeekML::credentials.");
	else if ( workers > 0
	    || listen_port == 0/tcp
	    || file_size(credentials + "/certificate.pem") <= 0 )
		event launch();
	else
		{
		offered_port = listen_port;
		credentials_in_use = credentials;
		load_secret(credentials);
		}
	}

event zeek_init() &priority=-10
	{
	if ( is_hub
	    && ! is_checking
	    && ( reading_traces() || reading_live_traffic() || ! is_sensor ) )
		event open_hub();
	}
