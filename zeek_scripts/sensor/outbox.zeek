##! Sends batches to the workers, and keeps each until its answer is in.

@load ../messages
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

# Hosts fall into slots, and each slot belongs to one worker.
const slot_count = 256;

# The clock of a replay's last batch.
const end_of_time: count = 0x4000000000000000;

type Sealed: record {
	batch: Batch;
	size: count;
	began: time;
};

# What is on its way to one worker. While there is none, one lane has the empty name.
type Lane: record {
	worker: string;

	uids: vector of string &default=vector();
	ids: vector of conn_id &default=vector();
	moments: vector of time &default=vector();
	numbers: vector of count &default=vector();
	totals: vector of count &default=vector();
	progress: vector of count &default=vector();
	times: vector of count &default=vector();
	frames: vector of string &default=vector();
	## When the oldest of those connections was added, or else the last batch was sealed.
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

# Empty while there is only one lane.
global slots: vector of Lane;

# Random and never shown, so that no frame holds it.
const frame_separator = hexstr_to_bytestring(md5_hash(own_topic,
    current_time())[:12]);

global worker_names: vector of string;
global sensor_count = Cluster::is_enabled() ? Cluster::get_node_count(
    Cluster::WORKER) : 1;

global clock = 0;
global batches_sealed = 0;

# The backlog or the roster has changed.
global outbox_changed: hook();

function send(lane: Lane)
	{
	while ( lane$worker != ""
	    && lane$sent < max_in_flight
	    && lane$sent < |lane$unanswered| )
		{
		if ( lane$sent == 0 )
			lane$moved = current_time();

		local b = lane$unanswered[lane$sent]$batch;
		b$leads = lane$worker == lead_lane$worker;
		Cluster::publish(worker_topic(lane$worker), batch, b);
		++lane$sent;
		}

	hook outbox_changed();
	}

function size_of(b: Batch): count
	{
	return |b$uids| + |b$ids| + |b$moments| + |b$numbers| + |b$totals| +
	    |b$progress| + |b$times| + |b$frames|;
	}

function seal(lane: Lane)
	{
	local is_lead = lane$worker == lead_lane$worker;
	local b = Batch($sensor=own_topic, $number=++batches_sealed, $clock=clock,
	    $sensors=sensor_count, $workers=worker_names, $leads=is_lead,
	    $relayed=is_lead ? relayed : string_vec(), $local_nets=named_nets,
	    $log_all=log_all, $session_threshold=session_threshold,
	    $window_threshold=window_threshold, $uids=join_string_vec(lane$uids,
	    " "), $ids=cat(lane$ids), $moments=cat(lane$moments), $numbers=cat(
	    lane$numbers), $totals=cat(lane$totals), $progress=cat(
	    lane$progress), $times=cat(lane$times), $separator=encode_base64(
	    frame_separator), $frames=encode_base64(join_string_vec(lane$frames,
	    frame_separator)));

	lane$unanswered += Sealed($batch=b, $size=|lane$uids|, $began=lane$began);
	backlog_bytes += size_of(b);

	if ( is_lead )
		relayed = vector();

	lane$uids = vector();
	lane$ids = vector();
	lane$moments = vector();
	lane$numbers = vector();
	lane$totals = vector();
	lane$progress = vector();
	lane$times = vector();
	lane$frames = vector();
	lane$began = current_time();
	send(lane);
	}

# Gives idle workers what there is, and resends what has gone unanswered. Batches grow
# by themselves while a worker is busy.
function flush()
	{
	local now = current_time();

	for ( worker, lane in lanes )
		{
		if ( worker == "" )
			next;

		if ( |lane$unanswered| == 0 )
			{
			if ( now - lane$began >= clock_interval
			    || ( ! reading_traces() && ( |lane$uids| > 0 || ( worker == lead_lane$worker && |relayed| > 0 ) ) ) )
				seal(lane);
			}
		else if ( now - lane$moved >= resend_after )
			{
			lane$sent = 0;
			send(lane);
			}
		}
	}

# A slot belongs to the seat that ranks it highest. So few slots move when workers come
# and go, and a host has the same seat after a restart.
function assign_slots(seats: table[string] of count)
	{
	slots = vector();

	while ( |seats| > 1 && |slots| < slot_count )
		{
		local best_rank = "";
		local best = "";

		for ( worker, seat in seats )
			{
			local rank = md5_hash(seat, |slots|);

			if ( rank > best_rank )
				{
				best_rank = rank;
				best = worker;
				}
			}

		slots += lanes[best];
		}
	}

event roster(seats: table[string] of count, lead: string)
	{
	local wanted: set[string] = table_keys(seats);
	local known: set[string] = table_keys(lanes);

	add wanted[lead];

	if ( ! is_sensor || ( wanted == known && lead == lead_lane$worker ) )
		return;

	local orphans: vector of Sealed;

	for ( worker in known - wanted )
		{
		local gone = lanes[worker];
		gone$worker = "";

		if ( |gone$uids| > 0 )
			seal(gone);

		orphans += gone$unanswered;
		delete lanes[worker];
		write_flagged_drafts();
		}

	for ( worker in wanted - known )
		lanes[worker] = Lane($worker=worker);

	worker_names = vector();

	for ( worker in seats )
		worker_names += worker;

	assign_slots(seats);
	lead_lane = lanes[lead];
	lead_lane$unanswered += orphans;
	send(lead_lane);

	# The lead waits for word from each worker that there now is.
	if ( clock == end_of_time && lead != "" )
		for ( _, lane in lanes )
			seal(lane);
	}

event reply(worker: string, r: Reply)
	{
	if ( worker !in lanes )
		return;

	local lane = lanes[worker];

	# Anything else repeats an answer, or follows a lost one and will come again.
	if ( lane$sent == 0 || lane$unanswered[0]$batch$number != r$number )
		return;

	local done = lane$unanswered[0];
	lane$unanswered = lane$unanswered[1:];
	--lane$sent;
	lane$moved = current_time();
	backlog_bytes -= size_of(done$batch);

	if ( r?$scored )
		scored += r$scored;
	# Not written as a conditional minimum, on which Zeek 8.0's script compiler fails.
	else if ( done$size < unanswered() )
		shed += done$size;
	else
		shed += unanswered();

	if ( done$size > 0 )
		Telemetry::histogram_observe(latency_histogram, interval_to_double(lane$moved -
		    done$began));

	log_rows(r);

	if ( r?$conclusions && is_hub )
		event conclusions(r$conclusions);
	else if ( r?$conclusions )
		Cluster::publish(hub_topic, conclusions, r$conclusions);

	if ( r?$relay )
		relayed += r$relay;

	if ( |relayed| >= max_relayed || ( |relayed| > 0 && clock == end_of_time ) )
		seal(lead_lane);

	send(lane);
	}
