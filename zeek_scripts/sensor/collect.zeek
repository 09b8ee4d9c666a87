##! Collects the first packets of each connection, for as long as ``wait``.
##!
##! A connection that has had no payload by then is exported for the windows, and waits
##! once more if payload comes. zeekml/sensor/builtin.py does the same without Zeek. These
##! handlers run per connection and per packet, and each operator in them costs Zeek about
##! a thousandth of its time.

@load ./export
@load ./shed

module ZeekML;

export {
	## The numbers from 1 to *n*. To collect another number of packets per connection
	## than the 32 that the shipped models were trained with, redef
	## ``ConnThreshold::generic_packet_thresholds`` to this.
	global first_packets: function(n: count): set[count];
}

const session_bytes = 784;

# Room for the headers of a frame, outside and inside a tunnel.
const frame_head = 144;
const tunnel_head = 256;

function first_packets(n: count): set[count]
	{
	local numbers: set[count];

	while ( |numbers| < n )
		add numbers[|numbers| + 1];

	return numbers;
	}

redef ConnThreshold::generic_packet_thresholds += first_packets(32);

event zeek_init()
	{
	while ( packet_budget + 1 in ConnThreshold::generic_packet_thresholds )
		++packet_budget;
	}

event new_connection(c: connection) &priority=-5
	{
	if ( hook should_export(c)
	    && ( ++exported <= shed_from || ! shed_now(c$id) ) )
		{
		c$zeekml = Collected($due=network_time() + wait);
		waiting += c;
		}
	}

# For a packet that comes after the wait of a connection without payload.
function after_the_wait(c: connection)
	{
	# The wait ends on time, not at the next tick, so that scores do not depend on the ticks.
	if ( c$zeekml$due != not_waiting )
		export_due();

	if ( c?$zeekml && c$orig$size + c$resp$size > 0 )
		wait_again(c);
	}

event conn_generic_packet_threshold_crossed(c: connection, threshold: count)
	{
	if ( ! c?$zeekml )
		return;

	local s = c$zeekml;
	local packet = get_current_packet();

	if ( s$empty )
		{
		if ( threshold > 1 && network_time() >= s$due )
			after_the_wait(c);

		s$empty = c$orig$size == c$resp$size && c$orig$size == 0;
		}

	s$times += packet$ts_sec * 1000000 + packet$ts_usec;

	if ( packet$len <= frame_head )
		{
		s$frames += packet$data;
		return;
		}

	local before = s$size;
	s$size = c$orig$size + c$resp$size;

	# A packet that did not add its payload to the size may fill a hole at the start.
	if ( before + packet$len > s$size + tunnel_head || before == s$size )
		s$frames += packet$data[: tunnel_head + session_bytes];
	else if ( before < session_bytes )
		s$frames += packet$data[: tunnel_head + session_bytes - before];
	else
		s$frames += packet$data[: c?$tunnel ? tunnel_head : frame_head];
	}
