##! What Zeek and the workers say to each other. zeekml/transport/wire.py is the other end.

@load ./main
@load ./logs

# From 8.1 on, a standalone Zeek has no cluster backend until a script picks one.
@if ( ! Cluster::is_enabled() && cat(Cluster::backend) == "Cluster::CLUSTER_BACKEND_NONE" )
redef Cluster::backend = Cluster::CLUSTER_BACKEND_BROKER;
@endif

module ZeekML;

# Columns travel as text, which costs both ends far less than a typed value per number.
type Batch: record {
	## The topic to answer on.
	sensor: string;
	number: count;
	## All that was due up to this time, in microseconds, has been exported.
	clock: count;
	log_all: bool;
	session_threshold: double;
	window_threshold: double;
	uids: string;
	ids: string;
	## Per connection: when it began, and when its wait ended.
	moments: string;
	## Per connection: its packets and the worker's duties.
	numbers: string;
	## For connections that have more packets than these: their place in the batch, the
	## packets of each side, and the bytes of each side.
	totals: string;
	## Per packet, in microseconds.
	times: string;
	## Both in base64: the frames, joined by the separator.
	separator: string;
	frames: string;
};

type Reply: record {
	number: count;
	## First exports in the batch. Unset if the worker could not score it.
	scored: count &optional;
	connections: vector of ConnectionVerdict;
	windows: vector of WindowVerdict;
	incidents: vector of Incident;
};

type RuleHits: record {
	rule: string;
	hits: count;
};

type Status: record {
	worker: string;
	version: string;
	drift: double &optional;
	## Since the last status, as are the messages.
	allowed: vector of RuleHits;
	messages: vector of string;
};

# Sensor to worker.
global batch: event(b: Batch);

# Worker to sensor.
global reply: event(worker: string, r: Reply) &is_used;

# Worker to hub, every second.
global status: event(s: Status) &is_used;

# Hub to worker, in answer to its first status.
global welcome: event(hub_version: string) &is_used;

# Hub to sensors: the workers that can take batches.
global roster: event(names: set[string]);

# Topics match by prefix, so each ends in a slash.
const hub_topic = "zeekml/hub/";
const roster_topic = "zeekml/roster/";

# Differs from run to run, so that a worker never takes a new batch for one it has answered.
const own_topic = fmt("zeekml/sensor/%s-%d-%.0f/", Cluster::node, getpid(),
    time_to_double(current_time()));

function worker_topic(name: string): string
	{
	return fmt("zeekml/worker/%s/", name);
	}

event zeek_init() &priority=5
	{
	if ( is_hub )
		Cluster::subscribe(hub_topic);

	if ( is_sensor )
		{
		Cluster::subscribe(roster_topic);
		Cluster::subscribe(own_topic);
		}
	}
