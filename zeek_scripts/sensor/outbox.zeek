##! Sends batches to the workers, and keeps each until its answer is in.

@load ../hub/incidents
@load ./networks
@load ./rows
@load ./stats

module ZeekML;

const batch_size = 1024;
const batch_packets = 8192;
const max_in_flight = 4;
const resend_after = 10secs;

# An idle worker hears the time this often, for its timers.
const clock_interval = 1sec;

# The clock of the last batch of a timeline.
const end_of_time: count = 0x4000000000000000;

type Sealed: record {
	header: Header;
	columns: string;
	frames: string;
	size: count;
	began: time;
};

# What is on its way to one worker. While there is none, one lane has the empty name.
type Lane: record {
	worker: string;
	sees_spool: bool &default=F;

	## The columns of the next batch. Each of these strings holds several reports.
	uids: vector of string &default=vector();
	ids: vector of string &default=vector();
	times: vector of string &default=vector();
	frames: vector of string &default=vector();
	moments: vector of time &default=vector();
	marks: vector of count &default=vector();
	totals: vector of count &default=vector();
	progress: vector of count &default=vector();
	packets: count &default=0;
	## When the oldest of those reports was added, or else the last batch was sealed.
	began: time &default=double_to_time(0);

	## Oldest first. The first ``sent`` are with the worker.
	unanswered: vector of Sealed &default=vector();
	sent: count &default=0;
	moved: time &default=double_to_time(0);
};

# That of the worker that makes the incidents.
global lead_lane = Lane($worker="");
global lanes: table[string] of Lane = {[""] = lead_lane};

# What the other workers have found, for the lead's next batch.
global relayed: vector of string;
const max_relayed = 16;

# Whoever knew it could put it into a packet and spoil a batch, so it is random and travels
# with the payload, not in the header.
const frame_separator = hexstr_to_bytestring(sha256_hash(unique_id(""),
    current_time())[:12]);

global worker_names: vector of string;
global sensor_count = is_alone ? 1 : Cluster::get_node_count(Cluster::WORKER);

# On an open bus anyone can set a sensor's options, so the hub's apply.
global hubs_session_threshold = session_threshold;
global hubs_window_threshold = window_threshold;

global hub_run = "";
global clock = 0;
global batches_sealed = 0;
global conclusions_sent = 0;
global failure_reported = F;

# The backlog or the roster has changed.
global outbox_changed: hook();

function header_for(lane: Lane, sealed: Sealed): string
	{
	sealed$header$worker = lane$worker;
	sealed$header$leads = lane$worker == lead_lane$worker;
	return to_json(sealed$header);
	}

function write_to_spool(sealed: Sealed)
	{
	if ( sealed$header$spooled != "" )
		return;

	sealed$header$spooled = fmt("%s-%d.batch", own_run, sealed$header$number);

	local f = open(fmt("%s/%s", spool, sealed$header$spooled));
	write_file(f, sealed$columns);
	write_file(f, "\n\n");
	write_file(f, sealed$frames);
	close(f);
	}

function can_send(): bool
	{
	return ! zeek_is_terminating()
	    && ! is_tampered_with()
	    && ( spool != "" || ! bus_is_open );
	}

function send(lane: Lane)
	{
	while ( lane$worker != ""
	    && lane$sent < max_in_flight
	    && lane$sent < |lane$unanswered|
	    && can_send() )
		{
		if ( lane$sent == 0 )
			lane$moved = current_time();

		local sealed = lane$unanswered[lane$sent];

		if ( bus_is_open )
			write_to_spool(sealed);

		local header = header_for(lane, sealed);

		Cluster::publish(worker_topic(lane$worker), batch, header, sign("batch",
		    header), bus_is_open ? "" : sealed$columns, bus_is_open ? "" :
		    encode_base64(sealed$frames));
		++lane$sent;
		}

	hook outbox_changed();
	}

function seal(lane: Lane)
	{
	local header = Header($sensor=own_topic, $number=++batches_sealed,
	    $clock=clock, $sensors=sensor_count, $workers=worker_names,
	    $local_nets=named_nets, $log_all=log_all,
	    $session_threshold=session_threshold,
	    $window_threshold=window_threshold, $packet_budget=packet_budget,
	    $is_live=! reading_traces(), $budget=budget);

	if ( bus_is_open && ! is_hub )
		{
		header$session_threshold = hubs_session_threshold;
		header$window_threshold = hubs_window_threshold;
		}

	# No line is empty, as an empty line ends the columns in the spool.
	local lines = vector(bytestring_to_hexstr(frame_separator) + " " +
	    join_string_vec(lane$uids, " "), cat(lane$ids), cat(lane$moments),
	    cat(lane$marks), cat(lane$totals), cat(lane$progress), cat(
	    lane$times));

	if ( lane$worker == lead_lane$worker )
		{
		lines += relayed;
		relayed = vector();
		}

	local sealed = Sealed($header=header, $columns=join_string_vec(lines, "\n"),
	    $frames=join_string_vec(lane$frames, frame_separator),
	    $size=|lane$marks|, $began=lane$began);

	lane$unanswered += sealed;
	backlog_bytes += |sealed$columns| + |sealed$frames|;

	lane$uids = vector();
	lane$ids = vector();
	lane$moments = vector();
	lane$marks = vector();
	lane$totals = vector();
	lane$progress = vector();
	lane$times = vector();
	lane$frames = vector();
	lane$packets = 0;
	lane$began = current_time();
	send(lane);
	}

function seal_all()
	{
	for ( _, lane in lanes )
		seal(lane);
	}

# Gives idle workers what there is, and resends what has gone unanswered. Batches grow
# by themselves while a worker is busy. The wall clock may step either way.
function flush()
	{
	local now = current_time();

	for ( worker, lane in lanes )
		{
		if ( worker == "" )
			next;

		local has_news = |lane$marks| > 0
		    || ( worker == lead_lane$worker && |relayed| > 0 );

		if ( |lane$unanswered| == 0 )
			{
			if ( |now - lane$began| >= |clock_interval|
			    || ( has_news && ! reading_traces() ) )
				seal(lane);
			}
		else if ( |now - lane$moved| >= |resend_after| )
			{
			lane$sent = 0;
			send(lane);
			}
		}
	}

function pass_on_conclusions(text: string)
	{
	if ( is_hub )
		{
		conclude(text);
		return;
		}

	local purpose = conclusions_purpose(hub_run, own_topic, ++conclusions_sent);
	Cluster::publish(hub_topic, conclusions, text, sign(purpose, text), own_topic,
	    conclusions_sent);
	}

function account_for(done: Sealed, r: Reply)
	{
	backlog_bytes -= |done$columns| + |done$frames|;

	if ( done$header$spooled != "" )
		unlink(fmt("%s/%s", spool, done$header$spooled));

	if ( done$size > 0 )
		Telemetry::histogram_observe(latency_histogram, |current_time() - done$began|);

	if ( r?$scored )
		{
		scored += r$scored;
		missing_scores += r$missing_scores;
		return;
		}

	# Not written as a conditional minimum, on which Zeek 8.0's script compiler fails.
	if ( done$size < unanswered() )
		shed += done$size;
	else
		shed += unanswered();

	if ( ! failure_reported )
		alarm(Worker_Down, fmt(
		    "worker %s could not score a batch; reporter.log says why",
		    r$worker), r$worker);

	failure_reported = T;
	}

# A worker has answered a batch.
global batch_answered: hook();

function take_reply(r: Reply)
	{
	if ( r$sensor != own_topic || r$worker !in lanes )
		return;

	local lane = lanes[r$worker];

	# Anything else repeats an answer, or follows a lost one and will come again.
	if ( |lane$unanswered| == 0 || lane$unanswered[0]$header$number != r$number )
		return;

	account_for(lane$unanswered[0], r);
	lane$unanswered = lane$unanswered[1:];
	lane$sent = lane$sent > 0 ? lane$sent - 1 : 0;
	lane$moved = current_time();
	log_rows(r);
	hook batch_answered();

	if ( r?$conclusions )
		pass_on_conclusions(r$conclusions);

	if ( r?$relay )
		relayed += r$relay;

	if ( |relayed| >= max_relayed || ( |relayed| > 0 && clock == end_of_time ) )
		seal(lead_lane);

	send(lane);
	}

event reply(text: string, signature: string)
	{
	if ( is_sensor && is_signed("reply", text, signature) )
		take_reply(from_json(text, Reply)$v as Reply);
	}
