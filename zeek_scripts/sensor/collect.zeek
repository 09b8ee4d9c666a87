##! Collects the first packets of each connection, for as long as ``wait``.
##!
##! A connection that has had no payload by then is reported for the windows, and waits
##! once more if payload comes. zeekml/sensors/builtin does the same without Zeek. These
##! handlers run per connection and per packet, and each operator in them costs Zeek about
##! a thousandth of its time.

@load ./follow
@load ./shed

module ZeekML;

export {
	## The numbers from 1 to *n*. To collect another number of packets per connection
	## than the 32 that the shipped models were trained with, redef
	## ``ConnThreshold::generic_packet_thresholds`` to this.
	global first_packets: function(n: count): set[count];
}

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
		c$zeekml = Report($due=network_time() + wait);
		first_packets_due += c;
		}
	}

# For a packet that comes after the wait. Returns whether it is still one of the first.
function after_the_wait(c: connection): bool
	{
	catch_up(c);

	if ( ! c?$zeekml )
		return F;

	if ( c$zeekml?$complete )
		{
		if ( ! c?$zeekml_later || ! c$zeekml_later$armed )
			look(c);

		return F;
		}

	follow(c);

	if ( c$orig$size + c$resp$size > 0 )
		{
		c$zeekml$due = network_time() + wait;
		first_packets_due += c;
		}

	return T;
	}

# Zeek raises no more events for packets by itself.
function use_up_budget(c: connection)
	{
	if ( c$zeekml$due == not_waiting )
		{
		c$zeekml$complete = T;
		wake_at(c, network_time() + microsecond);
		}
	else if ( ! c?$zeekml_later || ! c$zeekml_later$armed )
		wake_at(c, c$zeekml$due);
	}

event conn_generic_packet_threshold_crossed(c: connection, threshold: count)
	{
	if ( ! c?$zeekml )
		return;

	local report = c$zeekml;

	if ( network_time() >= report$due && ! after_the_wait(c) )
		return;

	if ( threshold >= packet_budget )
		{
		# Other scripts' thresholds may bring more.
		if ( threshold > packet_budget )
			return;

		use_up_budget(c);
		}

	local packet = get_current_packet();
	local before = report$size;

	report$size = c$orig$size + c$resp$size;
	report$times += packet$ts_sec * 1000000 + packet$ts_usec;

	if ( packet$len <= frame_head )
		report$frames += packet$data;
	# A packet that did not add its payload to the size may fill a hole at the start.
	else if ( before + packet$len > report$size + tunnel_head
	    || before == report$size )
		report$frames += packet$data[: tunnel_head + session_bytes];
	else if ( before < session_bytes )
		report$frames += packet$data[: tunnel_head + session_bytes - before];
	else
		report$frames += packet$data[: c?$tunnel ? tunnel_head : frame_head];
	}
