##! What Zeek and the workers say to each other. zeekml/sensors/zeek/wire.py is the other end.

@load ./main

# From 8.1 on, a standalone Zeek has no cluster backend until a script picks one.
@if ( ! Cluster::is_enabled() && cat(Cluster::backend) == "Cluster::CLUSTER_BACKEND_NONE" )
redef Cluster::backend = Cluster::CLUSTER_BACKEND_BROKER;
@endif

module ZeekML;

# A report's marks. zeekml/sensors/batch.py says what they mean.
const SESSION = 1;
const OWN_ORIGINATOR = 2;
const OWN_RESPONDER = 4;
const FIRST = 8;
const LATER = 16;
const ENDED = 32;
const CARRIER = 64;

# Columns travel as text, which costs both ends far less than a typed value per number.
type Batch: record {
	## The topic to answer on.
	sensor: string;
	number: count;
	## All that was due up to this time, in microseconds, has been exported.
	clock: count;
	## How many processes send batches, and which workers share them.
	sensors: count;
	workers: vector of string;
	## The receiver makes the incidents, also from what the other workers relay.
	leads: bool;
	relayed: vector of string;
	local_nets: string;
	log_all: bool;
	session_threshold: double;
	window_threshold: double;
	uids: string;
	ids: string;
	## Per report: when the connection began, and when the report was due.
	moments: string;
	## Per report: its marks, and how many packets it has.
	numbers: string;
	## For the reports that have them: the place in the batch, and then ``Report$totals``.
	totals: string;
	## The same for ``Report$progress``.
	progress: string;
	## Per packet, in microseconds.
	times: string;
	## Both in base64: the frames, joined by the separator.
	separator: string;
	frames: string;
};

# Rows travel as JSON of the records in logs.zeek, or of a notice.

# An open incident.
type Checkpoint: record {
	key: string;
	## For the next worker that leads.
	saved: string;
	## Its row, should Zeek end first.
	closing: string;
};

type Conclusions: record {
	incidents: vector of string;
	notices: vector of string;
	checkpoints: vector of Checkpoint;
	## The keys of those that are no longer open.
	closed: vector of string;
};

type Reply: record {
	number: count;
	## New connections in the batch. Unset if the worker could not score it.
	scored: count &optional;
	connections: vector of string;
	## Rows of connections that the worker still holds back.
	drafts: vector of string;
	windows: vector of string;
	## From the lead, for the hub.
	conclusions: Conclusions &optional;
	## From any other worker, for the lead.
	relay: string &optional;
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

# Hub to the worker that is to lead from now on.
global take_over: event(saved: vector of string) &is_used;

# Hub to sensors: the workers that can take batches. Without any, the lead is "".
global roster: event(seats: table[string] of count, lead: string);

# Sensor to hub.
global conclusions: event(c: Conclusions);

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
