##! On the hub: knows which workers are there, and tells the sensors.

@load ../sensor/roster
@load ./blocked-port
@load ./incidents
@load ./metrics
@load ./port

module ZeekML;

# Silence is counted in checks, a second apart, as the clock may step.
const silent_checks = 5;
const max_workers = 256;

type Worker: record {
	seat: Seat;
	missed_checks: count &default=0;
};

# By name: the serial number of an attached worker's latest status.
global latest_status: table[string] of count;

# Those that are attached at a proxy on another machine, whatever folders they see there.
global far_workers: set[string];

# Those that are answering, longest-serving first.
global working: table[string] of Worker &ordered;

# The worker that makes the incidents, or that last did.
global lead = "";

# A replay begins once its workers have all attached, or failed to, so that no host changes worker.
global awaited = 0;

global messages_sent = 0;
global checks = 0;

# A worker's connection has closed.
global worker_lost: hook(name: string);

# Whether the operator knows that there is no worker, or has no need to yet.
global absence_known = F;
global refused: set[string];

function free_seat(): count
	{
	local taken: set[count];
	local number = 0;

	for ( _, worker in working )
		add taken[worker$seat$number];

	while ( number in taken )
		++number;

	return number;
	}

function announce()
	{
	if ( ! is_hub )
		return;

	count_workers(|working|);

	if ( awaited > 0 || secret == "" || is_tampered_with() )
		return;

	local seats: vector of Seat;

	for ( name, worker in working )
		{
		seats += worker$seat;

		if ( lead in working )
			next;

		lead = name;
		local handover = to_json(TakeOver($worker=lead, $serial=++messages_sent,
		    $saved=saved_incidents()));
		Cluster::publish(worker_topic(lead), take_over, handover, sign("take_over",
		    handover));
		}

	local r = Roster($run=own_run, $serial=++messages_sent, $seats=seats,
	    $lead=lead in working ? lead : "", $credentials=credentials_in_use,
	    $secret=bus_is_open ? "" : secret);

	if ( is_sensor )
		take_roster(r);
	else
		Cluster::publish(roster_topic, roster, to_json(r), sign("roster", to_json(
		    r)));
	}

function stop_awaiting_one()
	{
	if ( awaited > 0 )
		--awaited;
	}

function drop_worker(name: string, why: string)
	{
	if ( name !in working )
		return;

	delete working[name];
	announce();
	absence_known = T;
	alarm(Worker_Down, fmt("worker %s %s; %s", name, why, |working| > 0 ?
	    "the others take over" : "connections wait for the next one"),
	    name);
	}

function can_work(s: Status): bool
	{
	if ( s$sees_spool || ! bus_is_open )
		return s$version == version
		    && ( s$worker in working || |working| < max_workers );

	if ( s$worker !in refused )
		alarm(Worker_Down, fmt("worker %s cannot read %s, and payload is not sent over a bus that anyone can join. Run it on this machine with the right to read that folder, or close the bus.",
		    s$worker, spool), s$worker);

	add refused[s$worker];
	return F;
	}

event status(text: string, signature: string)
	{
	if ( ! is_hub || ! is_signed("status", text, signature) )
		return;

	local s = from_json(text, Status)$v as Status;

	# A worker's last status can arrive after word of its loss.
	if ( s$worker !in latest_status )
		return;

	if ( s$run != own_run )
		{
		local greeting = to_json(Welcome($version=version, $run=own_run,
		    $spool=spool));
		Cluster::publish(worker_topic(s$worker), welcome, greeting, sign("welcome " +
		    s$worker, greeting));
		return;
		}

	if ( s$serial <= latest_status[s$worker] )
		return;

	latest_status[s$worker] = s$serial;
	s$sees_spool = s$sees_spool && s$worker !in far_workers;
	record_metrics(s);

	for ( _, message in s$messages )
		Reporter::warning(fmt("zeekml: %s", message));

	if ( ! can_work(s) )
		{
		drop_worker(s$worker, "cannot go on");
		return;
		}

	if ( s$worker !in working )
		{
		working[s$worker] = Worker($seat=Seat($worker=s$worker, $number=free_seat(),
		    $sees_spool=s$sees_spool));
		stop_awaiting_one();
		}

	working[s$worker]$missed_checks = 0;
	announce();
	}

function expect_worker(name: string, is_on_this_machine: bool)
	{
	latest_status[name] = 0;

	if ( ! is_on_this_machine )
		add far_workers[name];
	}

function forget_worker(name: string)
	{
	delete latest_status[name];
	delete far_workers[name];
	delete refused[name];
	drop_worker(name, "is gone");
	}

# Each worker subscribes to its own topic, and to one that proves its name.
global names_used: set[string];

event Cluster::websocket_client_added(endpoint: Cluster::EndpointInfo,
    subscriptions: string_vec)
	{
	if ( ! ( is_hub || is_proxy_with_workers() ) || is_remote_event() )
		return;

	local name = "";
	local proof = "";

	for ( _, topic in subscriptions )
		if ( topic == /zeekml\/worker\/[^\/]+\// )
			name = split_string(topic, /\//)[2];
		else if ( topic == /zeekml\/proof\/[^\/]+\// )
			proof = split_string(topic, /\//)[2];

	if ( name in names_used || ! is_signed("name", name, proof) )
		{
		stranger_joined();
		announce();
		return;
		}

	add names_used[name];
	attached[endpoint$id] = name;
	expect_worker(name, T);
	}

event Cluster::websocket_client_lost(endpoint: Cluster::EndpointInfo,
    code: count, reason: string)
	{
	if ( endpoint$id !in attached || is_remote_event() || zeek_is_terminating() )
		return;

	local name = attached[endpoint$id];
	delete attached[endpoint$id];
	forget_worker(name);
	hook worker_lost(name);
	}

event check_workers()
	{
	if ( is_remote_event() || zeek_is_terminating() || is_tampered_with() )
		return;

	local silent: vector of string;

	for ( name, worker in working )
		if ( ++worker$missed_checks > silent_checks )
			silent += name;

	for ( _, name in silent )
		drop_worker(name, "has stopped answering");

	# Proxies learn the key from it.
	if ( |working| == 0 && workers_per_proxy > 0 )
		announce();

	if ( ++checks > 2 * silent_checks && |working| == 0 && ! absence_known )
		{
		absence_known = T;
		alarm(Worker_Down, "no worker has attached; connections wait for one", "");
		}

	if ( has_service_workers()
	    && checks % ( |working| == 0 ? silent_checks : 60 ) == 0 )
		check_port();

	schedule 1sec { check_workers() };
	}

# A standalone Zeek has no cluster.log without zeekml, so it gets none with it.
hook Cluster::log_policy(rec: Cluster::Info, id: Log::ID, filter: Log::Filter)
	{
	if ( ! Cluster::is_enabled() && /^WebSocket client.*zeekml/ in rec$message )
		break;
	}
