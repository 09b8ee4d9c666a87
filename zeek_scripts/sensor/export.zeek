##! Moves reports that are due into the outbox, sharing them among the workers by host.

@load base/frameworks/tunnels
@load ./roster
@load ./state

module ZeekML;

# The reports appended between two checks of a batch's size.
const step = 256;

const all_marks = 0xff;

global latest_reported = not_waiting;

# A tick of an earlier series was scheduled before the clock stepped back.
global tick_series = 0;

# Appends the reports with those of their marks that are in ``mask``.
function append(lane: Lane, connections: vector of connection, later: bool,
    mask: count)
	{
	if ( |lane$uids| == 0 )
		lane$began = current_time();

	local uids = lane$uids;
	local ids = lane$ids;
	local moments = lane$moments;
	local numbers = lane$numbers;
	local totals = lane$totals;
	local times = lane$times;
	local frames = lane$frames;

	# The responder's worker needs first packets for its windows, but no later ones.
	local with_packets = ! later || ( mask & OWN_ORIGINATOR ) > 0;

	for ( _, c in connections )
		{
		local report = later ? c$zeekml_later$report : c$zeekml;

		if ( report?$totals )
			{
			totals += |uids|;
			totals += report$totals;

			if ( report?$progress )
				{
				lane$progress += |uids|;
				lane$progress += report$progress;
				}
			}

		uids += c$uid;
		ids += c$id;
		moments += c$start_time;
		moments += report$due;
		numbers += report$marks & mask;

		if ( with_packets )
			{
			numbers += |report$times|;
			times += report$times;
			frames += report$frames;
			}
		else
			numbers += 0;
		}

	if ( |uids| >= batch_size || |frames| >= batch_packets )
		seal(lane);
	}

# Each report goes to its originator's worker, and to its responder's if that is another.
function share(connections: vector of connection, later: bool)
	{
	if ( |slots| == 0 )
		{
		append(lead_lane, connections, later, all_marks);
		return;
		}

	for ( _, c in connections )
		{
		local orig_lane = slots[fnv1a32(c$id$orig_h) % slot_count];
		local resp_lane = slots[fnv1a32(c$id$resp_h) % slot_count];
		local one = vector(c);

		if ( resp_lane$worker == orig_lane$worker )
			append(orig_lane, one, later, all_marks);
		else
			{
			append(resp_lane, one, later, all_marks - OWN_ORIGINATOR - SESSION);
			append(orig_lane, one, later, all_marks - OWN_RESPONDER);
			}
		}
	}

# Zeek refreshes a connection's counts only for an event, or for a look-up such as this.
function is_still_there(c: connection): bool
	{
	local id = id_for_lookup(c);
	return connection_exists(id) && lookup_connection(id)$uid == c$uid;
	}

function add_totals(c: connection, report: Report, with_progress: bool)
	{
	report$totals = vector(c$orig$num_pkts, c$resp$num_pkts, c$orig$size,
	    c$resp$size);

	if ( ! with_progress )
		return;

	report$progress = vector(microseconds(c$start_time + c$duration));
	report$progress += c?$zeekml_later ? c$zeekml_later$told : no_totals;

	if ( c?$zeekml_later )
		c$zeekml_later$told = report$totals;
	}

# For all first packets but those of a short connection without payload.
function complete_first_packets(c: connection)
	{
	local report = c$zeekml;
	local used_up = report?$used_up;
	local is_followed = c?$zeekml_later;
	local is_gone = ( used_up || log_all ) && ! is_still_there(c);

	if ( report$size > 0 )
		report$marks += SESSION;

	if ( report$size > 0 || used_up || is_followed )
		add_totals(c, report, used_up || is_followed);

	if ( report$size > 0 || used_up )
		report$complete = T;

	if ( is_followed )
		return;

	local orig = c$orig$state;
	local resp = c$resp$state;

	# A tunnel's payload is its inner connections, which are reported, or not, by themselves.
	if ( c$id$proto == 17 && |Tunnel::active| > 0 && c$id in Tunnel::active )
		{
		report$marks += CARRIER + ENDED;
		report$frames = vector();
		report$times = vector();
		}
	else if ( is_gone
	    || orig == TCP_RESET
	    || resp == TCP_RESET
	    || ( orig == TCP_CLOSED && resp == TCP_CLOSED ) )
		report$marks += ENDED;
	else if ( used_up || log_all )
		{
		if ( ! report?$totals )
			add_totals(c, report, F);

		follow(c);
		}
	}

function is_overloaded(): bool
	{
	return given_up
	    || ( backlog_bytes >= max_backlog_bytes && ! reading_traces() );
	}

function export_first_packets(connections: vector of connection)
	{
	if ( is_overloaded() )
		{
		for ( _, c in connections )
			{
			if ( ( c$zeekml$marks & FIRST ) == 0 )
				++exported;

			++shed;
			delete c$zeekml;
			}

		return;
		}

	for ( _, c in connections )
		if ( c$zeekml$size > 0 || log_all || c?$zeekml_later || c$zeekml?$used_up )
			complete_first_packets(c);

	share(connections, F);

	for ( _, c in connections )
		{
		local report = c$zeekml;

		if ( ( report$marks & ENDED ) > 0 )
			{
			delete c$zeekml;
			next;
			}

		report$due = not_waiting;
		report$marks = OWN_ORIGINATOR + OWN_RESPONDER;

		if ( report?$complete )
			{
			report$frames = vector();
			report$times = vector();
			}
		}
	}

function export_samples(connections: vector of connection)
	{
	if ( ! is_overloaded() )
		{
		for ( _, c in connections )
			{
			is_still_there(c);
			add_totals(c, c$zeekml_later$report, T);
			}

		share(connections, T);
		}

	for ( _, c in connections )
		{
		c$zeekml_later$room = 0;
		c$zeekml_later$report = Report($due=not_waiting,
		    $marks=c$zeekml_later$report$marks);
		}
	}

function count_due(queue: vector of connection, later: bool, now: time): count
	{
	local low = 0;
	local high = |queue|;

	while ( low < high )
		{
		local middle = ( low + high ) / 2;
		local report = later ? queue[middle]$zeekml_later$report :
		    queue[middle]$zeekml;

		if ( report$due <= now )
			low = middle + 1;
		else
			high = middle;
		}

	return low;
	}

function export_until(now: time)
	{
	local due = first_packets_due[: count_due(first_packets_due, F, now)];
	local at = 0;

	if ( |due| > 0 )
		{
		first_packets_due = first_packets_due[|due| :];
		latest_reported = due[-1]$start_time;
		}

	while ( at < |due| )
		{
		export_first_packets(due[at : at + step]);
		at += step;
		}

	due = samples_due[: count_due(samples_due, T, now)];
	at = 0;

	if ( |due| > 0 )
		samples_due = samples_due[|due| :];

	while ( at < |due| )
		{
		export_samples(due[at : at + step]);
		at += step;
		}
	}

function export_due()
	{
	export_until(network_time());
	clock = microseconds(network_time());
	}

# Exports all that is left, as no packets will follow.
function export_all()
	{
	local never = network_time() + 2 * wait;
	export_until(never);

	local unfinished: vector of connection;

	for ( _, c in following )
		unfinished += c;

	for ( _, c in unfinished )
		hook report_end(c);

	export_until(never);
	clock = end_of_time;

	seal_all();
	}

event tick(series: count)
	{
	if ( series != tick_series
	    || is_remote_event()
	    || zeek_is_terminating()
	    || clock == end_of_time )
		return;

	export_due();
	flush();
	schedule reading_traces() ? 1sec : 100msecs { tick(series) };
	}

event zeek_init()
	{
	if ( reading_traces() || reading_live_traffic() )
		schedule 0secs { tick(0) };
	}
