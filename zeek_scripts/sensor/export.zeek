##! Moves connections whose wait is over into the outbox, sharing them among the workers
##! by host.

@load base/frameworks/tunnels
@load ./outbox

module ZeekML;

# What the worker is to do with a connection, as in zeekml/batch.py.
const SESSION = 1;
const ORIG_WINDOW = 2;
const RESP_WINDOW = 4;
const FIRST_EXPORT = 8;

const not_waiting = double_to_time(0);

# The connections appended between two checks of a batch's size.
const step = 256;

type Collected: record {
	due: time;
	frames: vector of string &default=vector();
	## In microseconds.
	times: vector of count &default=vector();
	## There has been no payload, and the connection's row is not due either.
	empty: bool &default=T;
	## Payload bytes by Zeek's count, at the last large packet.
	size: count &default=0;
	duties: count &default=ORIG_WINDOW + RESP_WINDOW + FIRST_EXPORT;
};

redef record connection += {
	## Gone once the connection's payload has been exported.
	zeekml: Collected &optional;
};

# How many of a connection's first packets are collected.
global packet_budget = 0;

# In the order of their ``due``.
global waiting: vector of connection;

# Under ``log_all``: open connections that were exported without payload, and so have no row yet.
global rowless: table[string] of connection &ordered;

function wait_again(c: connection)
	{
	c$zeekml$due = network_time() + wait;
	waiting += c;
	}

# Appends those of the connections' duties that are in ``mask``. With SESSION in the mask,
# this is their export; without, it is a copy for another worker.
function append(lane: Lane, connections: vector of connection, mask: count)
	{
	if ( |lane$uids| == 0 )
		lane$began = current_time();

	local uids = lane$uids;
	local ids = lane$ids;
	local moments = lane$moments;
	local numbers = lane$numbers;
	local times = lane$times;
	local frames = lane$frames;
	local is_export = ( mask & SESSION ) > 0;

	for ( _, c in connections )
		{
		local s = c$zeekml;

		if ( |s$times| >= packet_budget )
			{
			# Other scripts' thresholds may have brought more.
			s$times = s$times[:packet_budget];
			s$frames = s$frames[:packet_budget];
			lane$totals += vector(|uids|, c$orig$num_pkts, c$resp$num_pkts, c$orig$size,
			    c$resp$size);
			}

		uids += c$uid;
		ids += c$id;
		moments += c$start_time;
		moments += s$due;
		numbers += |s$times|;
		times += s$times;
		frames += s$frames;

		if ( ! is_export )
			numbers += mask;
		else if ( s$empty )
			{
			numbers += s$duties & mask;
			s$due = not_waiting;
			s$duties = 0;
			}
		else
			{
			numbers += ( s$duties & mask ) + SESSION;
			delete c$zeekml;
			}
		}

	if ( |uids| >= batch_size || |frames| >= batch_packets )
		seal(lane);
	}

# A tunnel's payload is its inner connections, which are exported, or not, by themselves.
function empty_tunnels(connections: vector of connection)
	{
	for ( _, c in connections )
		if ( c$id$proto == 17 && c$id in Tunnel::active )
			c$zeekml = Collected($due=c$zeekml$due, $empty=F,
			    $duties=c$zeekml$duties & FIRST_EXPORT);
	}

# Each connection goes to its originator's worker, and to its responder's for that window.
function share(connections: vector of connection)
	{
	const everything = SESSION + ORIG_WINDOW + RESP_WINDOW + FIRST_EXPORT;

	if ( |slots| == 0 )
		{
		append(only_lane, connections, everything);
		return;
		}

	for ( _, c in connections )
		{
		local orig_lane = slots[fnv1a32(c$id$orig_h) % slot_count];
		local resp_lane = slots[fnv1a32(c$id$resp_h) % slot_count];
		local one = vector(c);

		if ( ( c$zeekml$duties & RESP_WINDOW ) > 0
		    && resp_lane$worker != orig_lane$worker )
			{
			append(resp_lane, one, RESP_WINDOW);
			append(orig_lane, one, everything - RESP_WINDOW);
			}
		else
			append(orig_lane, one, everything);
		}
	}

function give_up(connections: vector of connection)
	{
	for ( _, c in connections )
		{
		if ( c$zeekml$duties < FIRST_EXPORT )
			++exported;

		++shed;
		delete c$zeekml;
		}
	}

function export_first(n: count)
	{
	local due = waiting[:n];
	waiting = waiting[n:];

	if ( |Tunnel::active| > 0 )
		empty_tunnels(due);

	local at = 0;

	while ( at < n )
		{
		if ( given_up
		    || ( backlog_bytes >= max_backlog_bytes && ! reading_traces() ) )
			give_up(due[at : at + step]);
		else
			share(due[at : at + step]);

		at += step;
		}

	if ( log_all )
		for ( _, c in due )
			if ( c?$zeekml )
				rowless[c$uid] = c;
	}

function export_due()
	{
	local now = network_time();
	local low = 0;
	local high = |waiting|;

	while ( low < high )
		{
		local middle = ( low + high ) / 2;

		if ( waiting[middle]$zeekml$due <= now )
			low = middle + 1;
		else
			high = middle;
		}

	if ( low > 0 )
		export_first(low);

	clock = microseconds(now);
	}

event tick()
	{
	if ( zeek_is_terminating() )
		return;

	export_due();
	flush();
	schedule reading_traces() ? 1sec : 100msecs { tick() };
	}

# Asks for the row of a connection that ends without payload.
function finish_row(c: connection)
	{
	delete rowless[c$uid];

	if ( ! c?$zeekml )
		return;

	c$zeekml$empty = F;

	if ( c$zeekml$due == not_waiting )
		wait_again(c);
	}

event connection_state_remove(c: connection) &group="zeekml-rows"
	{
	finish_row(c);
	}

function follow_log_all(id: string, wanted: bool): bool
	{
	if ( wanted )
		enable_event_group("zeekml-rows");
	else
		{
		disable_event_group("zeekml-rows");
		clear_table(rowless);
		}

	return wanted;
	}

event zeek_init()
	{
	follow_log_all("", log_all);
	Option::set_change_handler("ZeekML::log_all", follow_log_all);

	if ( reading_traces() || reading_live_traffic() )
		schedule 0secs { tick() };
	}

# Exports all that is left, as no packets will follow.
function export_all()
	{
	if ( log_all )
		{
		local unfinished = waiting[:];

		for ( _, c in rowless )
			unfinished += c;

		for ( _, c in unfinished )
			finish_row(c);
		}

	export_first(|waiting|);
	clock = end_of_time;

	for ( _, lane in lanes )
		seal(lane);
	}
