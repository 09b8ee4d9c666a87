##! Zeek lets anyone on its bus set its options and shut it down. Where the bus is open, this refuses
##! the values that would silence zeekml, and reports each attempt.

@load base/frameworks/control
@load ./bus

module ZeekML;

function is_from_open_bus(): bool
	{
	return bus_is_open && is_remote_event();
	}

# Each once, as a stranger could repeat them without end.
global attempts_reported: set[string];

function report_attempt(what: string)
	{
	if ( what !in attempts_reported )
		alarm(Tampering, what, Cluster::node);

	add attempts_reported[what];
	}

# A threshold above 1 flags nothing.
function keep_threshold(id: string, wanted: double): double
	{
	local present = lookup_ID(id) as double;

	if ( ! is_from_open_bus() || wanted == present )
		return wanted;

	report_attempt(fmt("%s was not changed, as the request came over an open bus",
	    id));
	return present;
	}

function keep_our_notices(id: string, wanted: set[Notice::Type]): set[
    Notice::Type]
	{
	if ( ! is_from_open_bus() )
		return wanted;

	local granted = copy(wanted);

	for ( note in wanted - Notice::ignored_types )
		if ( starts_with(cat(note), "ZeekML::") )
			delete granted[note];

	if ( |granted| < |wanted| )
		report_attempt(fmt("zeekml's notices were not added to %s, as the request came over an open bus",
		    id));

	return granted;
	}

# Zeek takes new values for its options from anyone. Only the hub's values count for these.
event zeek_init()
	{
	if ( ! is_hub )
		return;

	Option::set_change_handler("ZeekML::session_threshold", keep_threshold);
	Option::set_change_handler("ZeekML::window_threshold", keep_threshold);
	Option::set_change_handler("Notice::ignored_types", keep_our_notices);
	}

# Zeek's control framework ends Zeek for whoever asks. zeekctl does not ask: it sends a signal.
event Control::shutdown_request()
	{
	if ( is_from_open_bus() )
		report_attempt("Zeek was told over an open bus to shut down");
	}

event terminate_event()
	{
	if ( is_from_open_bus() )
		report_attempt("Zeek was told over an open bus to shut down");
	}
