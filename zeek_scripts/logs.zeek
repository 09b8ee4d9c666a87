##! Logs and raises what the worker has decided.

@load ./main

module ZeekML;

export {
	redef enum Log::ID += {
		LOG,
		WINDOW_LOG
	};

	global log_policy: Log::PolicyHook;
	global log_policy_window: Log::PolicyHook;

	## A row of zeekml.log.
	type Info: record {
		## When the connection began.
		ts: time &log;
		uid: string &log;
		id: conn_id &log;
		proto: transport_proto &log;
		## From 0 to 1. Unset where there was no payload.
		score: double &log &optional;
		flagged: bool &log;
		## The kind of attack, or "allowed" if the allow-list overruled the score.
		label: string &log &optional;
		## This field and the next two are set from the threshold up.
		service: string &log &optional;
		server_name: string &log &optional;
		community_id: string &log &optional;
		## Totals at the time of export.
		orig_pkts: count &log;
		resp_pkts: count &log;
		orig_bytes: count &log;
		resp_bytes: count &log;
	};

	## A row of zeekml_window.log.
	type WindowInfo: record {
		## When the window's last flow began.
		ts: time &log;
		host: addr &log;
		## "source" for the flows that the host started, "target" for those it received.
		side: string &log;
		score: double &log;
		flagged: bool &log;
		label: string &log &optional;
		## When the window's first flow began.
		first_ts: time &log;
		flows: count &log;
		reason: string &log &optional;
	};

	## Raised for each row of zeekml.log.
	global log_zeekml: event(rec: Info);

	## Raised for each row of zeekml_window.log.
	global log_zeekml_window: event(rec: WindowInfo);
}

# These three arrive from the worker; zeekm./logs.py has their twins. Times are microseconds.
type ConnectionVerdict: record {
	ts: count;
	uid: string;
	orig_h: addr;
	orig_p: count;
	resp_h: addr;
	resp_p: count;
	ip_proto: count;
	score: double &optional;
	flagged: bool;
	label: string &optional;
	service: string &optional;
	server_name: string &optional;
	community_id: string &optional;
	orig_pkts: count;
	resp_pkts: count;
	orig_bytes: count;
	resp_bytes: count;
};

type WindowVerdict: record {
	ts: count;
	host: addr;
	side: string;
	score: double;
	flagged: bool;
	label: string &optional;
	first_ts: count;
	flows: count;
	reason: string &optional;
};

type Incident: record {
	ts: count;
	note: string;
	key: string;
	src: addr &optional;
	dst: addr &optional;
	connections: count;
	msg: string;
	sub: string;
	connection: ConnectionVerdict &optional;
};

const transports: table[count] of transport_proto = {
	[6] = tcp,
	[17] = udp,
	[1] = icmp,
	[58] = icmp
} &default=unknown_transport;

const max_incidents = 100000;

# The worker that reported each open incident. A worker reports an incident once, but
# another that shares it, or takes over, cannot know.
global reported_by: table[string, string] of string &write_expire=1hr;

event zeek_init() &priority=5
	{
	Log::create_stream(LOG, Log::Stream($columns=Info, $ev=log_zeekml,
	    $path="zeekml", $policy=log_policy));
	Log::create_stream(WINDOW_LOG, Log::Stream($columns=WindowInfo,
	    $ev=log_zeekml_window, $path="zeekml_window",
	    $policy=log_policy_window));
	}

function id_of(v: ConnectionVerdict): conn_id
	{
	local proto = transports[v$ip_proto];
	return conn_id($orig_h=v$orig_h, $orig_p=count_to_port(v$orig_p, proto),
	    $resp_h=v$resp_h, $resp_p=count_to_port(v$resp_p, proto),
	    $proto=v$ip_proto);
	}

function log_connection(v: ConnectionVerdict)
	{
	local info = Info($ts=from_microseconds(v$ts), $uid=v$uid, $id=id_of(v),
	    $proto=transports[v$ip_proto], $flagged=v$flagged,
	    $orig_pkts=v$orig_pkts, $resp_pkts=v$resp_pkts,
	    $orig_bytes=v$orig_bytes, $resp_bytes=v$resp_bytes);

	if ( v?$score )
		info$score = v$score;
	if ( v?$label )
		info$label = v$label;
	if ( v?$service )
		info$service = v$service;
	if ( v?$server_name )
		info$server_name = v$server_name;
	if ( v?$community_id )
		info$community_id = v$community_id;

	Log::write(LOG, info);
	}

function log_window(v: WindowVerdict)
	{
	local info = WindowInfo($ts=from_microseconds(v$ts), $host=v$host,
	    $side=v$side, $score=v$score, $flagged=v$flagged,
	    $first_ts=from_microseconds(v$first_ts), $flows=v$flows);

	if ( v?$label )
		info$label = v$label;
	if ( v?$reason )
		info$reason = v$reason;

	Log::write(WINDOW_LOG, info);
	}

# Handled on the hub, so that one process sees all incidents.
event ZeekML::incident(worker: string, i: Incident)
	{
	if ( [i$note, i$key] in reported_by && reported_by[i$note, i$key] != worker )
		return;

	if ( |reported_by| >= max_incidents )
		clear_table(reported_by);

	reported_by[i$note, i$key] = worker;

	# Zeek's suppression runs on the time of arrival, which would make replays differ.
	local n = Notice::Info(
	    $note=i?$connection ? Malicious_Connection : Abnormal_Traffic,
	    $ts=from_microseconds(i$ts), $msg=i$msg, $sub=i$sub,
	    $n=i$connections, $identifier=i$key, $suppress_for=0secs);

	if ( i?$src )
		n$src = i$src;
	if ( i?$dst )
		n$dst = i$dst;

	if ( i?$connection )
		{
		n$uid = i$connection$uid;
		n$id = id_of(i$connection);
@ifdef ( CommunityID::Notice::enabled )
		if ( CommunityID::Notice::enabled )
			n$community_id = community_id_v1(n$id, CommunityID::seed,
			    CommunityID::do_base64);
@endif
		}

	NOTICE(n);
	}
