##! What Zeek's nodes and the workers say to each other. zeekml/sensors/zeek/wire.py is the other end.
##!
##! Each event carries one of these records as JSON, and its signature.

@load ./bus

# From 8.1 on, a standalone Zeek has no cluster backend until a script picks one.
@if ( ! Cluster::is_enabled() && cat(Cluster::backend) == "Cluster::CLUSTER_BACKEND_NONE" )
redef Cluster::backend = Cluster::CLUSTER_BACKEND_BROKER;
@endif

# ZeroMQ carries nothing without the manager, which `zeekctl process` does not start. Its scripts are
# loaded first, so that they cannot take the backend back later.
@if ( getenv("ZEEKCTL_DISABLE_LISTEN") != "" && getenv("ZEEKCTL_CHECK_CONFIG") == "" )
@ifdef ( Cluster::CLUSTER_BACKEND_ZEROMQ )
@load frameworks/cluster/backend/zeromq
@endif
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

type Header: record {
	## The topic to answer on.
	sensor: string;
	number: count;
	## All that was due up to this time, in microseconds, has been exported.
	clock: count;
	## How many processes send batches, and which workers share them.
	sensors: count;
	workers: vector of string;
	local_nets: string;
	log_all: bool;
	session_threshold: double;
	window_threshold: double;
	packet_budget: count;
	is_live: bool;
	budget: count;

	## The rest is set when the batch is sent.
	worker: string &default="";
	## The receiver makes the incidents, also from what the other workers relay.
	leads: bool &default=F;
	## The file that holds the columns and the frames, if the event does not.
	spooled: string &default="";
};

# Sensor to worker. The columns are text, a line each, which costs both ends far less than a
# typed value per number. zeekml/sensors/zeek/request.py lists them. The frames are in base64.
global batch: event(header: string, signature: string, columns: string,
    frames: string);

# Rows are JSON of the records in logs.zeek, or of a notice.
type Reply: record {
	worker: string;
	sensor: string;
	number: count;
	## New connections in the batch. Unset if the worker could not score it.
	scored: count &optional;
	## Sessions and windows for which a model gave NaN or infinity.
	missing_scores: count;
	connections: vector of string;
	## Rows of connections that the worker still holds back.
	drafts: vector of string;
	windows: vector of string;
	## From the lead, for the hub: JSON of ``Conclusions``.
	conclusions: string &optional;
	## From any other worker, for the lead.
	relay: string &optional;
};

# Worker to sensor.
global reply: event(text: string, signature: string) &is_used;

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

# Sensor to hub. The signature also covers the hub's run, the sensor and the serial number.
global conclusions: event(text: string, signature: string, sensor: string,
    serial: count);

type Status: record {
	worker: string;
	version: string;
	## From the welcome. Both keep an old status from being played again.
	run: string;
	serial: count;
	sees_spool: bool;
	drift: double &optional;
	## From the lead: the incidents of the last day whose notice the budget holds back.
	held_back: count &optional;
	## By the rule's line. They are those since the last status, as are the messages.
	allowed: vector of vector of count;
	messages: vector of string;
};

# Worker to hub, every second.
global status: event(text: string, signature: string) &is_used;

type Welcome: record {
	version: string;
	run: string;
	spool: string;
};

# Hub to worker, in answer to its first status.
global welcome: event(text: string, signature: string) &is_used;

# To a worker, when a replay is over or its key is no longer the hub's. The text is the hub's run.
global farewell: event(text: string, signature: string) &is_used;

type TakeOver: record {
	worker: string;
	serial: count;
	saved: vector of string;
};

# Hub to the worker that is to lead from now on.
global take_over: event(text: string, signature: string) &is_used;

type Seat: record {
	worker: string;
	## Hosts are shared out by this number.
	number: count;
	sees_spool: bool;
};

type Roster: record {
	run: string;
	serial: count;
	seats: vector of Seat;
	## Empty while there is no worker.
	lead: string;
	credentials: string;
	## Set only where the bus is closed.
	secret: string;
	session_threshold: double &default=session_threshold;
	window_threshold: double &default=window_threshold;
};

# Hub to sensors: the workers that can take batches.
global roster: event(text: string, signature: string);

# Topics match by prefix, so each ends in a slash.
const hub_topic = "zeekml/hub/";
const roster_topic = "zeekml/roster/";

# Differs from run to run, and sorts by time.
const own_run = fmt("%018.6f-%d", time_to_double(current_time()), getpid());

# So a worker never takes a new batch for one that it has answered.
const own_topic = fmt("zeekml/sensor/%s-%s/", Cluster::node, own_run);

function worker_topic(name: string): string
	{
	return fmt("zeekml/worker/%s/", name);
	}

event zeek_init() &priority=5
	{
	if ( is_hub )
		Cluster::subscribe(hub_topic);
	else if ( is_sensor )
		Cluster::subscribe(roster_topic);

	if ( is_sensor )
		Cluster::subscribe(own_topic);
	}
