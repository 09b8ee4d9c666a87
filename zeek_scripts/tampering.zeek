##! A Broker peer can overwrite any of Zeek's variables, and no script can prevent that. But Zeek counts
##! each such update where no peer can reach, and its own scripts send none. So after the first one,
##! zeekml no longer trusts its secret, its spool or its command: it stops, and says so.

@load ./sensor/stats

module ZeekML;

# In the environment, as a variable could be overwritten.
function trust_broker_peers(trusted: bool)
	{
	setenv("ZEEKML_TRUSTS_PEERS", cat(trusted));
	}

# To be asked before payload leaves, a signature is believed or a command is run. No update can
# come between the question and the end of the event's handler.
function is_tampered_with(): bool
	{
	return get_broker_stats()$num_ids_incoming > 0
	    && getenv("ZEEKML_TRUSTS_PEERS") != "T";
	}

function give_up_for_tampering()
	{
	given_up = T;
	alarm(Tampering, "a Broker peer without a certificate has overwritten a script variable, so this node takes no more part in scoring. Close the bus, and restart Zeek.",
	    Cluster::node);
	}

event watch_for_tampering()
	{
	if ( is_remote_event() || zeek_is_terminating() )
		return;

	if ( is_tampered_with() )
		give_up_for_tampering();
	else
		schedule 1sec { watch_for_tampering() };
	}

event zeek_init()
	{
	if ( ! reading_traces() && ( reading_live_traffic() || ! is_alone ) )
		schedule 1sec { watch_for_tampering() };
	}
