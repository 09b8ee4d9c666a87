##! Keeps those of Zeek's own events that anyone on the bus can raise from turning zeekml against itself.
##!
##! A handler cannot stop an event. But the first can switch off a module's handlers, and the last
##! can switch them on again. That is why these have a module of their own.

@load base/frameworks/control

module ZeekMLGuard;

const first = 1000;
const last = -1000;

# What `zeekctl print` sends. It would show the secret, and the packets that wait to be scored.
event Control::id_value_request(id: string) &priority=first
	{
	if ( "ZeekML::" !in id || id in global_options() )
		return;

	disable_module_events("Control");
	Cluster::publish(fmt("%s/id_value_response/%s", Control::topic_prefix,
	    Cluster::node), Control::id_value_response, id, "<hidden>");
	}

event Control::id_value_request(id: string) &priority=last
	{
	enable_module_events("Control");
	}

# A false start or end would have zeekml start over, or remove its keys and stop exporting.
event zeek_init() &priority=first
	{
	if ( is_remote_event() )
		disable_module_events("ZeekML");
	}

event zeek_init() &priority=last
	{
	if ( is_remote_event() )
		enable_module_events("ZeekML");
	}

event zeek_done() &priority=first
	{
	if ( ! zeek_is_terminating() )
		disable_module_events("ZeekML");
	}

event zeek_done() &priority=last
	{
	if ( ! zeek_is_terminating() )
		enable_module_events("ZeekML");
	}
