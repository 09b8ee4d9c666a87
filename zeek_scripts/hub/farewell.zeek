##! On the hub: ends a replay once the workers that Zeek started have hung up.
##!
##! If Zeek hangs up itself and the other end does not answer at once, two of its threads
##! spin for 0.3 s.

@load ./launch

module ZeekML;

# The ids of their WebSocket connections.
global leaving: set[string];

function say_farewell(name: string, run: string)
	{
	Cluster::publish(worker_topic(name), farewell, run, sign("farewell " + name,
	    run));
	}

function dismiss_workers_and_end()
	{
	for ( id, name in attached )
		if ( name in working
		    && starts_with(name, launched_prefix)
		    && ! is_tampered_with() )
			{
			say_farewell(name, own_run);
			add leaving[id];
			}

	if ( |leaving| == 0 )
		terminate();
	}

# Before the handler that would report the loss of an attached worker.
event Cluster::websocket_client_lost(endpoint: Cluster::EndpointInfo,
    code: count, reason: string) &priority=5
	{
	if ( endpoint$id !in leaving || is_remote_event() )
		return;

	delete leaving[endpoint$id];
	delete attached[endpoint$id];

	if ( |leaving| == 0 )
		terminate();
	}
