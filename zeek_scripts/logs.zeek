##! The logs. zeekml/output/rows.py has the same rows, and docs/logs.md explains them.

@load ./main

module ZeekML;

export {
	redef enum Log::ID += {
		LOG,
		WINDOW_LOG,
		INCIDENT_LOG
	};

	global log_policy: Log::PolicyHook;
	global log_policy_window: Log::PolicyHook;
	global log_policy_incident: Log::PolicyHook;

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
		## Totals when the row was written.
		orig_pkts: count &log;
		resp_pkts: count &log;
		orig_bytes: count &log;
		resp_bytes: count &log;
		## The client that an X-Forwarded-For header claims.
		forwarded_for: addr &log &optional;
	};

	## A row of zeekml_window.log.
	type WindowInfo: record {
		## When the window's last flow began.
		ts: time &log;
		host: addr &log;
		## "source" for the flows that the host started, "target" for those it received.
		side: string &log;
		score: double &log &optional;
		flagged: bool &log;
		label: string &log &optional;
		## When the window's first flow began.
		first_ts: time &log;
		flows: count &log;
		reason: string &log &optional;
		## Set where Zeek keys connections by VLAN.
		vlan: int &log &optional;
		inner_vlan: int &log &optional;
	};

	## A row of zeekml_incident.log. Totals are those so far.
	type IncidentInfo: record {
		## The time of the latest evidence.
		ts: time &log;
		incident: string &log;
		## "opened", "escalated" or "closed".
		state: string &log;
		## Unset for outside scanners, once there are several.
		host: addr &log &optional;
		## "source", or "target" for the victim of many.
		role: string &log;
		## "low", "medium" or "high". A low incident raises no notice.
		severity: string &log;
		labels: vector of string &log;
		## Of MITRE ATT&CK.
		techniques: vector of string &log;
		## "inbound", "outbound", "internal" or "external".
		direction: string &log;
		first_ts: time &log;
		last_ts: time &log;
		connections: count &log;
		peers: count &log;
		reason: string &log;
		uids: vector of string &log;
		main_peers: vector of string &log;
		main_ports: vector of string &log;
		## The servers or victims that there is evidence about, earliest first.
		servers: vector of string &log;
		## The clients that X-Forwarded-For headers claim.
		forwarded_for: vector of addr &log;
		packets: count &log;
		orig_bytes: count &log;
		resp_bytes: count &log;
		score: double &log;
		detectors: vector of string &log;
		vlan: int &log &optional;
		inner_vlan: int &log &optional;
		## The lines of an allow-list that would silence it.
		rules: vector of string &log;
		## How many of its notices the budget has not let pass. Unset if none.
		held_back: count &log &optional;
		## When each kind of attack on each server began, earliest first: a time, a label and the server.
		steps: vector of string &log &optional;
	};

	## Raised for each row of zeekml.log.
	global log_zeekml: event(rec: Info);

	## Raised for each row of zeekml_window.log.
	global log_zeekml_window: event(rec: WindowInfo);

	## Raised for each row of zeekml_incident.log.
	global log_zeekml_incident: event(rec: IncidentInfo);
}

event zeek_init() &priority=5
	{
	Log::create_stream(LOG, Log::Stream($columns=Info, $ev=log_zeekml,
	    $path="zeekml", $policy=log_policy));
	Log::create_stream(WINDOW_LOG, Log::Stream($columns=WindowInfo,
	    $ev=log_zeekml_window, $path="zeekml_window",
	    $policy=log_policy_window));
	Log::create_stream(INCIDENT_LOG, Log::Stream($columns=IncidentInfo,
	    $ev=log_zeekml_incident, $path="zeekml_incident",
	    $policy=log_policy_incident));
	}
