##! On the hub: knows which workers are there, and tells the sensors.

@load ../sensor/stats
@load ./incidents

module ZeekML;

const silent_after = 5secs;
const max_workers = 256;

# Workers by the id of their WebSocket connection.
global attached: table[string] of string;

# When each working worker was last heard from.
global heard: table[string] of time &ordered;

# Hosts are shared out by seat, which is the lowest number that was free.
global seats: table[string] of count;

# The worker that makes the incidents, or that last did.
global lead = "";

# A replay begins once its workers have all attached, or failed to, so that no host changes worker.
global awaited = 0;

global worker_gauge = Telemetry::gauge_with(Telemetry::register_gauge_family(
    Telemetry::MetricOpts($prefix="zeekml", $name="workers", $unit="",
    $help_text="Workers that are attached and answering")));

global drift_gauge = Telemetry::gauge_with(Telemetry::register_gauge_family(
    Telemetry::MetricOpts($prefix="zeekml", $name="score_drift", $unit="", $help_text="Distance of recent scores from those at calibration, from 0 to 1")));

global allow_counters = Telemetry::register_counter_family(
    Telemetry::MetricOpts($prefix="zeekml", $name="allow_list_hits", $unit="",
    $help_text="Verdicts that an allow-list rule overruled",
    $label_names=vector("rule")));

# A worker's connection has closed.
global worker_lost: hook(name: string);

# Whether the operator knows that there is no worker, or has no need to yet.
global absence_known = F;
global started = current_time();

function seat_worker(name: string)
	{
	local taken: set[count];
	local seat = 0;

	for ( _, number in seats )
		add taken[number];

	while ( seat in taken )
		++seat;

	seats[name] = seat;
	}

function announce()
	{
	Telemetry::gauge_set(worker_gauge, |heard|);

	if ( awaited > 0 )
		return;

	for ( name in heard )
		if ( lead !in heard )
			{
			lead = name;
			Cluster::publish(worker_topic(lead), take_over, saved_incidents());
			}

	if ( is_sensor )
		event roster(copy(seats), lead in heard ? lead : "");
	else
		Cluster::publish(roster_topic, roster, seats, lead in heard ? lead : "");
	}

function stop_awaiting_one()
	{
	if ( awaited > 0 )
		--awaited;
	}

function is_attached(name: string): bool
	{
	for ( _, attached_name in attached )
		if ( attached_name == name )
			return T;

	return F;
	}

function drop_worker(name: string, why: string)
	{
	if ( name !in heard )
		return;

	delete heard[name];
	delete seats[name];
	announce();
	absence_known = T;
	alarm(Worker_Down, fmt("worker %s %s; %s", name, why, |heard| > 0 ?
	    "the others take over" : "connections wait for the next one"),
	    name);
	}

event status(s: Status)
	{
	if ( ! is_hub )
		return;

	for ( _, message in s$messages )
		Reporter::warning(fmt("zeekml: %s", message));

	for ( _, allowed in s$allowed )
		Telemetry::counter_family_inc(allow_counters, vector(allowed$rule),
		    allowed$hits);

	if ( s?$drift )
		Telemetry::gauge_set(drift_gauge, s$drift);

	if ( s$worker !in heard )
		{
		# A worker's last status can arrive after word of its loss.
		if ( ! is_attached(s$worker) )
			return;

		Cluster::publish(worker_topic(s$worker), welcome, version);

		if ( s$version != version || |heard| >= max_workers )
			return;

		seat_worker(s$worker);
		stop_awaiting_one();
		}

	heard[s$worker] = current_time();
	announce();
	}

event Cluster::websocket_client_added(endpoint: Cluster::EndpointInfo,
    subscriptions: string_vec)
	{
	for ( _, topic in subscriptions )
		if ( topic == /zeekml\/worker\/[^\/]+\// )
			attached[endpoint$id] = split_string(topic, /\//)[2];
	}

event Cluster::websocket_client_lost(endpoint: Cluster::EndpointInfo,
    code: count, reason: string)
	{
	if ( endpoint$id !in attached || zeek_is_terminating() )
		return;

	local name = attached[endpoint$id];
	delete attached[endpoint$id];
	drop_worker(name, "is gone");
	hook worker_lost(name);
	}

event check_workers()
	{
	if ( zeek_is_terminating() )
		return;

	local now = current_time();

	for ( name, last in copy(heard) )
		if ( now - last > silent_after )
			drop_worker(name, "has stopped answering");

	if ( |heard| == 0 && ! absence_known && now - started > 2 * silent_after )
		{
		absence_known = T;
		alarm(Worker_Down, "no worker has attached; connections wait for one", "");
		}

	schedule 1sec { check_workers() };
	}

# A standalone Zeek has no cluster.log without zeekml, so it gets none with it.
hook Cluster::log_policy(rec: Cluster::Info, id: Log::ID, filter: Log::Filter)
	{
	if ( ! Cluster::is_enabled() && /^WebSocket client.*zeekml/ in rec$message )
		break;
	}

function link_is_safe(): bool
	{
	if ( ! Cluster::is_enabled() || allow_cleartext )
		return T;

	if ( Cluster::backend == Cluster::CLUSTER_BACKEND_BROKER
	    && ! Broker::disable_ssl )
		return T;

	# Batches pass through the manager, and on ZeroMQ through whichever node runs the proxy.
	local own = Cluster::nodes[Cluster::node]$ip;

	for ( _, node in Cluster::nodes )
		if ( node$ip != own && ! ( node$ip in 127.0.0.0/8 && own in 127.0.0.0/8 ) )
			return F;

	return T;
	}

event zeek_init()
	{
	if ( is_hub
	    && ! reading_traces()
	    && ( reading_live_traffic() || ! is_sensor ) )
		schedule 1sec { check_workers() };

	if ( is_sensor && ! link_is_safe() )
		{
		given_up = T;
		alarm(Worker_Down, "nothing is exported, as payload would cross between machines unencrypted. Use the Broker backend with TLS or, on a link that is safe, redef ZeekML::allow_cleartext=T.",
		    Cluster::node);
		}
	}
