##! Collects the first packets of each connection and exports them after a short wait.
##!
##! A connection that has had no payload by then goes to the windows, and is exported once
##! more if payload comes. zeekml/sensor/builtin.py does the same without Zeek. The
##! handlers here run per packet or per connection, so each statement counts.

@load base/frameworks/tunnels
@load ./outbox
@load ./shed

module ZeekML;

# What the worker is to do with a connection, as in zeekml/batch.py.
const SESSION = 1;
const ORIG_WINDOW = 2;
const RESP_WINDOW = 4;
const FIRST_EXPORT = 8;

const session_bytes = 784;

# A frame is cut to ``whole_frame`` while its payload may be needed, and to ``frame_head``
# after that. Both leave room for a tunnel's headers.
const whole_frame = 1024;
const frame_head = 192;

const tick_interval = 100msecs;

type Collected: record {
	## When the wait ends, in microseconds.
	due: count;
	frames: vector of string &default=vector();
	## Per packet: the time, and the length on the wire times 2048 plus the length kept.
	packets: vector of count &default=vector();
	## Payload bytes so far, by Zeek's count.
	size: count &default=0;
	duties: count &default=ORIG_WINDOW + RESP_WINDOW + FIRST_EXPORT;
};

redef record connection += {
	## Gone once the connection's payload has been exported.
	zeekml: Collected &optional;
};

function first_numbers(n: count): set[count]
	{
	local numbers: set[count];

	while ( |numbers| < n )
		add numbers[|numbers| + 1];

	return numbers;
	}

redef ConnThreshold::generic_packet_thresholds += first_numbers(packet_budget);

global wait_microseconds = 0;

# In the order of their ``due``. Those before ``waiting_head`` are done.
global waiting: vector of connection;
global waiting_head = 0;
global ticking = F;

# Under ``log_all``: open connections that have had no payload, and so no row yet.
global rowless: table[string] of connection &ordered;

# Set when nothing can be scored any more. Connections then count as shed.
global given_up = F;

global tick: event();

function add_to(lane: Lane, c: connection, s: Collected, duties: count)
	{
	local id = c$id;
	local orig = c$orig;
	local resp = c$resp;

	if ( |lane$uids| == 0 )
		lane$began = current_time();

	lane$uids += c$uid;
	lane$hosts += id$orig_h;
	lane$hosts += id$resp_h;
	lane$ports += id$orig_p;
	lane$ports += id$resp_p;
	lane$connections += vector(id$proto, double_to_count(time_to_double(
	    c$start_time) * 1e6), s$due, duties, |s$frames|, orig$num_pkts,
	    resp$num_pkts, orig$num_bytes_ip, resp$num_bytes_ip);
	lane$packets += s$packets;
	lane$frames += s$frames;

	if ( duties >= FIRST_EXPORT )
		++lane$counted;

	if ( |lane$uids| >= batch_size || |lane$frames| >= batch_packets )
		seal(lane);
	}

function export_connection(c: connection)
	{
	local s = c$zeekml;
	local duties = s$duties;

	if ( duties >= FIRST_EXPORT
	    && ( |s$frames| == 0 || ( ! ignore_checksums && /[cC]/ in c$history ) ) )
		++stats$unreadable;

	# A tunnel's payload is its inner connections, which are exported, or not, by themselves.
	if ( |Tunnel::active| > 0 && c$id$proto == 17 && c$id in Tunnel::active )
		{
		s = Collected($due=s$due, $size=1);
		duties = duties & FIRST_EXPORT;
		}

	if ( s$size > 0 || ( duties & SESSION ) > 0 )
		{
		duties = duties | SESSION;
		delete c$zeekml;
		}
	else if ( log_all )
		rowless[c$uid] = c;

	if ( given_up
	    || ( backlog_bytes >= max_backlog_bytes && ! reading_traces() ) )
		{
		if ( duties >= FIRST_EXPORT )
			--stats$waiting;
		else
			++stats$exported;

		++stats$shed;
		}
	else if ( |slots| == 0 )
		add_to(only_lane, c, s, duties);
	else
		{
		local orig_lane = slots[fnv1a32(c$id$orig_h) % slot_count];
		local resp_lane = slots[fnv1a32(c$id$resp_h) % slot_count];

		if ( ( duties & RESP_WINDOW ) > 0 && resp_lane$worker != orig_lane$worker )
			{
			duties -= RESP_WINDOW;
			add_to(resp_lane, c, s, RESP_WINDOW);
			}

		add_to(orig_lane, c, s, duties);
		}

	s$due = end_of_time;
	s$duties = 0;
	}

function export_due(now: count)
	{
	while ( waiting_head < |waiting| && waiting[waiting_head]$zeekml$due <= now )
		{
		export_connection(waiting[waiting_head]);
		++waiting_head;
		}

	clock = now;
	}

# The end of a wait that begins now.
function begin_wait(c: connection): count
	{
	waiting += c;

	if ( ! ticking )
		{
		ticking = T;
		schedule tick_interval { tick() };
		}

	return double_to_count(time_to_double(network_time()) * 1e6) +
	    wait_microseconds;
	}

event zeek_init()
	{
	wait_microseconds = microseconds(double_to_time(0) + wait);
	}

event tick()
	{
	if ( zeek_is_terminating() )
		return;

	export_due(microseconds(network_time()));
	flush();

	if ( 2 * waiting_head > |waiting| )
		{
		waiting = waiting[waiting_head:];
		waiting_head = 0;
		}

	ticking = |waiting| > 0 || ! reading_traces();

	if ( ticking )
		schedule tick_interval { tick() };
	}

event new_connection(c: connection) &priority=-5
	{
	if ( ! hook should_export(c) )
		return;

	++stats$exported;

	if ( given_up
	    || ( ( 2 * stats$waiting > max_backlog || 2 * backlog_bytes > max_backlog_bytes ) && ! reading_traces() && should_shed(c$id) ) )
		{
		++stats$shed;
		return;
		}

	++stats$waiting;
	c$zeekml = Collected($due=begin_wait(c));
	}

event conn_generic_packet_threshold_crossed(c: connection, threshold: count)
	{
	if ( ! c?$zeekml || threshold > packet_budget )
		return;

	local s = c$zeekml;
	local packet = get_current_packet();
	local now = packet$ts_sec * 1000000 + packet$ts_usec;

	# The wait ends on time, not at the next tick, so that scores do not depend on the ticks.
	if ( now >= s$due )
		{
		export_due(now);

		if ( ! c?$zeekml )
			return;
		}

	local size = c$orig$size + c$resp$size;
	local keep = whole_frame;

	# A packet that adds nothing to the size may fill a hole, so it stays whole.
	if ( size > s$size )
		{
		if ( s$size >= session_bytes )
			keep = frame_head;
		else if ( s$due == end_of_time )
			s$due = begin_wait(c);

		s$size = size;
		}

	local frame = packet$data;

	if ( |frame| > keep )
		frame = frame[:keep];

	s$frames += frame;
	s$packets += now;
	s$packets += packet$len * 2048 + |frame|;
	}

# Asks for the row of a connection that ends without payload.
function finish_row(c: connection)
	{
	delete rowless[c$uid];

	if ( ! c?$zeekml )
		return;

	c$zeekml$duties = c$zeekml$duties | SESSION;

	if ( c$zeekml$due == end_of_time )
		c$zeekml$due = begin_wait(c);
	}

event connection_state_remove(c: connection)
	{
	if ( log_all || |rowless| > 0 )
		finish_row(c);
	}

# Exports all that is left, as no packets will follow.
function export_all()
	{
	if ( log_all )
		{
		local unfinished = waiting[waiting_head:];

		for ( _, c in rowless )
			unfinished += c;

		for ( _, c in unfinished )
			finish_row(c);
		}

	export_due(end_of_time - 1);
	clock = end_of_time;

	for ( _, lane in lanes )
		seal(lane);
	}
