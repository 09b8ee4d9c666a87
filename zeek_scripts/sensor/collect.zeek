##! Collects the first packets of each connection, for as long as ``wait``.
##!
##! A connection that has had no payload by then is reported for the windows, and waits
##! once more if payload comes. zeekml/sensors/builtin does the same without Zeek. These
##! handlers run per connection and per packet, and each operator in them costs Zeek about
##! a thousandth of its time. ``sub_bytes`` costs half as much as a slice.

@load ./clock
@load ./follow
@load ./shed

module ZeekML;

export {
	## The numbers from 1 to *n*. To collect another number of packets per connection
	## than the 32 that the shipped models were trained with, redef
	## ``ConnThreshold::generic_packet_thresholds`` to this.
	global first_packets: function(n: count): set[count];
}

# So many first datagrams are kept whole, answered or not.
const opening_datagrams = 4;

# No detector reads what is sent to these, so such chatter is not followed.
# TCP cannot go to a group, but anonymised captures give hosts such addresses.
const groups = set(224.0.0.0/4, 255.255.255.255/32, [ff00::]/8);

const first_marks = FIRST + owned;

# Zeek raises an event for each of so many first packets.
global free_events = 0;

function first_packets(n: count): set[count]
	{
	local numbers: set[count];

	while ( |numbers| < n )
		add numbers[|numbers| + 1];

	packet_budget = n;
	return numbers;
	}

redef ConnThreshold::generic_packet_thresholds += first_packets(32);

event zeek_init()
	{
	while ( free_events < packet_budget
	    && free_events + 1 in ConnThreshold::generic_packet_thresholds )
		++free_events;

	if ( free_events > 0 )
		disable_event_group("zeekml-without-free-events");

	if ( free_events < packet_budget && is_sensor )
		Reporter::warning("zeekml: another script has replaced ConnThreshold::generic_packet_thresholds, so collecting packets costs more. Have it add to them with +=.");
	}

function ask_for_next_packet(c: connection)
	{
	local id = id_for_lookup(c);

	set_current_conn_packets_threshold(id, c$orig$num_pkts + 1, T);
	set_current_conn_packets_threshold(id, c$resp$num_pkts + 1, F);
	}

# A packet that was asked for is collected like the last one that came by itself.
event conn_packets_threshold_crossed(c: connection, threshold: count,
    is_orig: bool) &priority=-5
	{
	if ( c?$zeekml
	    && c$zeekml?$limit
	    && ! c$zeekml?$used_up
	    && threshold == ( is_orig ? c$orig : c$resp )$num_pkts )
		event conn_generic_packet_threshold_crossed(c, free_events);
	}

event new_connection(c: connection) &priority=-5
	{
	if ( c$start_time + tolerated_step < network_time() && ! is_remote_event() )
		step_back(c$start_time);

	if ( hook should_export(c)
	    && ( ++exported <= shed_from || ! shed_now(c$id) ) )
		{
		c$zeekml = Report($due=network_time() + wait, $marks=first_marks);
		first_packets_due$newest += c;
		}
	}

event new_connection(c: connection) &priority=-6
    &group="zeekml-without-free-events"
	{
	if ( c?$zeekml
	    && is_still_there(c)
	    && c$orig?$num_pkts
	    && c$orig$num_pkts + c$resp$num_pkts > 0 )
		event conn_generic_packet_threshold_crossed(c, free_events);
	}

# For a packet that comes after the wait. Returns whether it is still one of the first.
function after_the_wait(c: connection): bool
	{
	# Zeek raises another event for those that are to be looked at.
	if ( c?$zeekml_later && c$zeekml_later$armed && c$zeekml?$complete )
		return F;

	catch_up(c);

	if ( c?$zeekml
	    && ! c?$zeekml_later
	    && c$id$resp_h in groups
	    && c$id$proto != 6 )
		delete c$zeekml;

	if ( ! c?$zeekml )
		return F;

	if ( c$zeekml?$complete )
		{
		if ( ! c?$zeekml_later || ! c$zeekml_later$armed )
			look(c);

		return F;
		}

	if ( ! c?$zeekml_later )
		follow(c);

	if ( c$orig$size + c$resp$size > 0 )
		{
		c$zeekml$due = network_time() + wait;
		first_packets_due$newest += c;
		}

	return T;
	}

# For the last packet that Zeek raises an event for by itself, and each that is asked for after it.
function after_free_events(c: connection)
	{
	local report = c$zeekml;

	if ( ! report?$limit || |report$times| + 1 == packet_budget )
		report$limit = has_copies(c, report) ? max_copies * packet_budget :
		    packet_budget;

	if ( |report$times| + 1 < report$limit )
		{
		ask_for_next_packet(c);
		return;
		}

	report$used_up = T;

	if ( report$due == not_waiting )
		{
		report$complete = T;
		wake_at(c, network_time() + microsecond);
		}
	else if ( ! c?$zeekml_later || ! c$zeekml_later$armed )
		wake_at(c, report$due);
	}

# Over SMB and RPC, a client says what it wants only after a long login, and this far into a packet.
const remote_control_bytes = 384;

# How much of a large frame the worker can use. The report's size is still that without it.
function bytes_to_keep(c: connection, report: Report, length: count): count
	{
	local before = report$size;
	local heard = c$resp$size;
	local is_datagram = c$id$proto != 6;

	if ( heard == 0 ? before < opening_bytes : is_datagram && |report$times| <=
	    opening_datagrams )
		return opening_frame;

	if ( heard == go_ahead && before < go_ahead + opening_bytes )
		return opening_frame;

	local size = c$orig$size + heard;

	# It may fill a hole at the start.
	if ( size == before || before + length > size + tunnel_head )
		return heard == 0 ? opening_frame : session_frame;

	# Zeek's size counts a datagram's copies too.
	if ( is_datagram && has_copies(c, report) )
		return opening_frame;

	local p = c$id$resp_p;

	if ( ( p == 445/tcp || p == 139/tcp || p == 135/tcp )
	    && before + remote_control_bytes > session_bytes )
		return tunnel_head + remote_control_bytes;

	if ( before < session_bytes )
		return session_frame - before;

	return c?$tunnel ? tunnel_head : frame_head;
	}

event conn_generic_packet_threshold_crossed(c: connection, threshold: count)
	{
	if ( ! c?$zeekml )
		return;

	local report = c$zeekml;

	if ( network_time() >= report$due && ! after_the_wait(c) )
		return;

	if ( threshold >= free_events )
		{
		# Other scripts' thresholds may bring more.
		if ( threshold > free_events )
			return;

		after_free_events(c);
		}

	local packet = get_current_packet();

	report$times += get_current_packet_ts();
	report$frames += packet$len <= frame_head ? packet$data : sub_bytes(
	    packet$data, 1, bytes_to_keep(c, report, packet$len));
	report$size = c$orig$size + c$resp$size;
	}
