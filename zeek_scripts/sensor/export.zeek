##! Moves reports that are due into the outbox, sharing them among the workers by host.

@load base/frameworks/tunnels
@load ./queues
@load ./roster

module ZeekML;

# So many reports are exported at a time. They stay in the processor's cache meanwhile.
const step = 256;

const all_marks = 0xff;

global latest_reported = not_waiting;

# A tick of an earlier series was scheduled before the clock stepped back.
global tick_series = 0;

# Of a report, what a worker needs that has only these of its marks.
function part_of(report: Report, mask: count): Report
	{
	if ( mask == all_marks )
		return report;

	local part = Report($due=report$due, $marks=report$marks & mask);

	if ( report?$totals )
		part$totals = report$totals;

	if ( report?$progress )
		part$progress = report$progress;

	# The responder's worker needs first packets for its windows, but no later ones.
	if ( ( part$marks & LATER ) == 0 || ( mask & OWN_ORIGINATOR ) > 0 )
		{
		part$frames = report$frames;
		part$times = report$times;
		}

	return part;
	}

# There is a mask for each connection, or none if the reports go whole.
function append(lane: Lane, connections: vector of connection, later: bool,
    masks: vector of count)
	{
	if ( |lane$marks| == 0 )
		lane$began = current_time();

	local is_shared = |masks| > 0;
	local moments = lane$moments;
	local marks = lane$marks;
	local totals = lane$totals;

	local uids: vector of string;
	local ids: vector of conn_id;
	local times: vector of vector of time;
	local frames: vector of string;

	for ( _, c in connections )
		{
		local report = later ? c$zeekml_later$report : c$zeekml;

		if ( is_shared )
			report = part_of(report, masks[|uids|]);

		if ( report?$totals )
			{
			totals += |marks|;
			totals += report$totals;

			if ( report?$progress )
				{
				lane$progress += |marks|;
				lane$progress += report$progress;
				}
			}

		uids += c$uid;
		ids += c$id;
		moments += c$start_time;
		moments += report$due;
		marks += report$marks;
		times += report$times;
		frames += report$frames;
		}

	lane$uids += join_string_vec(uids, " ");
	lane$ids += cat(ids);
	lane$times += cat(times);
	lane$packets += |frames|;

	if ( |frames| > 0 )
		lane$frames += join_string_vec(frames, frame_separator);

	if ( |marks| >= batch_size || lane$packets >= batch_packets )
		seal(lane);
	}

# A lane's share of the connections that are being exported.
redef record Lane += {
	connections: vector of connection &default=vector();
	masks: vector of count &default=vector();
};

# Each report goes to its originator's worker, and to its responder's if that is another.
function share(connections: vector of connection, later: bool)
	{
	if ( |slots| == 0 )
		{
		append(lead_lane, connections, later, vector());
		return;
		}

	for ( _, c in connections )
		{
		local orig_lane = slots[fnv1a32(c$id$orig_h) % slot_count];
		local resp_lane = slots[fnv1a32(c$id$resp_h) % slot_count];

		orig_lane$connections += c;

		if ( resp_lane$worker == orig_lane$worker )
			orig_lane$masks += all_marks;
		else
			{
			orig_lane$masks += all_marks - OWN_RESPONDER;
			resp_lane$connections += c;
			resp_lane$masks += all_marks - OWN_ORIGINATOR - SESSION;
			}
		}

	for ( _, lane in lanes )
		if ( |lane$connections| > 0 )
			{
			append(lane, lane$connections, later, lane$masks);
			lane$connections = vector();
			lane$masks = vector();
			}
	}

# Zeek refreshes a connection's counts only for an event, or for a look-up such as this.
function is_still_there(c: connection): bool
	{
	local id = id_for_lookup(c);
	return connection_exists(id) && lookup_connection(id)$uid == c$uid;
	}

function is_closed(c: connection): bool
	{
	local orig = c$orig$state;
	local resp = c$resp$state;

	return orig == TCP_CLOSED
	    && resp == TCP_CLOSED
	    || orig == TCP_RESET
	    || resp == TCP_RESET;
	}

function totals_of(c: connection): vector of count
	{
	return vector(c$orig$num_pkts, c$resp$num_pkts, c$orig$size, c$resp$size);
	}

function add_totals_and_progress(c: connection, report: Report)
	{
	report$totals = totals_of(c);
	report$progress = vector(microseconds(c$start_time + c$duration));

	if ( c?$zeekml_later )
		{
		report$progress += c$zeekml_later$told;
		c$zeekml_later$told = report$totals;
		}
	else
		report$progress += no_totals;
	}

# Shared by all reports that take no more packets.
const no_frames: vector of string = vector();
const no_times: vector of time = vector();

# For all first packets but those of a short connection without payload.
function complete_first_packets(c: connection)
	{
	local report = c$zeekml;
	local used_up = report?$used_up;
	local is_followed = c?$zeekml_later;
	local needs_end = used_up || log_all;
	local is_gone = needs_end && ! is_still_there(c);

	if ( used_up || is_followed )
		add_totals_and_progress(c, report);
	else if ( report$size > 0 )
		report$totals = totals_of(c);

	if ( report$size > 0 )
		{
		report$marks += SESSION;
		report$complete = T;
		}
	else if ( used_up )
		report$complete = T;

	if ( is_followed )
		return;

	# A tunnel's payload is its inner connections, which are reported, or not, by themselves.
	if ( |Tunnel::active| > 0 && c$id$proto == 17 && c$id in Tunnel::active )
		{
		report$marks += CARRIER + ENDED;
		report$frames = no_frames;
		report$times = no_times;
		}
	else if ( is_gone || is_closed(c) )
		report$marks += ENDED;
	else if ( needs_end )
		{
		if ( ! report?$totals )
			report$totals = totals_of(c);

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
		report$marks = owned;

		if ( report?$complete )
			{
			report$frames = no_frames;
			report$times = no_times;
			}
		}
	}

function export_samples(connections: vector of connection)
	{
	if ( ! is_overloaded() )
		{
		for ( _, c in connections )
			{
			local report = c$zeekml_later$report;

			# This spares a connection that has just closed a report of its own for that.
			if ( ( report$marks & ENDED ) == 0 && is_still_there(c) && is_closed(c) )
				hook report_end(c);

			add_totals_and_progress(c, report);
			}

		share(connections, T);
		}

	for ( _, c in connections )
		{
		local later = c$zeekml_later;

		if ( ( later$report$marks & ENDED ) > 0
		    && c?$zeekml
		    && c$zeekml$due == not_waiting )
			{
			delete c$zeekml;
			next;
			}

		later$room = 0;
		later$report = Report($due=not_waiting, $marks=later$report$marks);
		}
	}

function export_until(now: time)
	{
	local due = take_due(first_packets_due, now, step);

	while ( |due| > 0 )
		{
		latest_reported = due[-1]$start_time;
		export_first_packets(due);
		due = take_due(first_packets_due, now, step);
		}

	due = take_due(samples_due, now, step);

	while ( |due| > 0 )
		{
		export_samples(due);
		due = take_due(samples_due, now, step);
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
		{
		is_still_there(c);
		hook report_end(c);
		}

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
	begin_part(first_packets_due);
	begin_part(samples_due);
	flush();
	schedule reading_traces() ? 1sec : 100msecs { tick(series) };
	}

event zeek_init()
	{
	if ( reading_traces() || reading_live_traffic() )
		schedule 0secs { tick(0) };
	}
