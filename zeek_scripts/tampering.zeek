##! A Broker peer can overwrite any of Zeek's variables, and no script can prevent that. But Zeek counts
##! each such update where no peer can reach, and its own scripts send none. So after the first one,
##! zeekml no longer trusts its secret, its spool or its command: it stops, and says so.

@load ./sensor/stats

module ZeekML;

# It is "trusted", "watched" or "reported", and is kept in the environment, as a variable could be overwritten.
function set_peer_standing(standing: string)
	{
	setenv("ZEEKML_BROKER_PEERS", standing);
	}

event tampering_found()
	{
	if ( is_remote_event() )
		return;

	given_up = T;
	alarm(Tampering, "a Broker peer without a certificate has overwritten a script variable, so this node takes no more part in scoring. Close the bus, and restart Zeek.",
	    Cluster::node);
	}

# To be asked before payload leaves, a signature is believed or a command is run. No update can
# come between the question and the end of the event's handler. The first yes is also reported.
function is_tampered_with(): bool
	{
	if ( get_broker_stats()$num_ids_incoming == 0 )
		return F;

	local standing = getenv("ZEEKML_BROKER_PEERS");

	if ( standing == "watched" )
		{
		set_peer_standing("reported");
		event tampering_found();
		}

	return standing != "trusted";
	}

event watch_for_tampering()
	{
	if ( ! is_remote_event() && ! zeek_is_terminating() && ! is_tampered_with() )
		schedule 1sec { watch_for_tampering() };
	}

event zeek_init()
	{
	if ( ! reading_traces() && ( reading_live_traffic() || ! is_alone ) )
		schedule 1sec { watch_for_tampering() };
	}
