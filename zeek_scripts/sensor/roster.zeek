##! Learns from the hub which workers there are, and shares the hosts among them.

@load ./outbox

module ZeekML;

# Hosts fall into slots, and each slot belongs to one worker.
const slot_count = 256;

# Empty while there is only one lane.
global slots: vector of Lane;

global roster_serial = 0;

# A roster that waits for the secret that it was signed with.
global unproven_text = "";
global unproven_signature = "";
global credentials_tried = "";

# A slot belongs to the seat that ranks it highest. So few slots move when workers come
# and go, and a host has the same seat after a restart.
function assign_slots(seats: vector of Seat)
	{
	slots = vector();

	while ( |seats| > 1 && |slots| < slot_count )
		{
		local best_rank = "";
		local best = "";

		for ( _, seat in seats )
			{
			local rank = sha256_hash(seat$number, |slots|);

			if ( rank > best_rank )
				{
				best_rank = rank;
				best = seat$worker;
				}
			}

		slots += lanes[best];
		}
	}

function seat_workers(seats: vector of Seat, lead: string)
	{
	local wanted = set(lead);
	local known: set[string] = table_keys(lanes);

	for ( _, seat in seats )
		add wanted[seat$worker];

	if ( wanted == known && lead == lead_lane$worker )
		return;

	local orphans: vector of Sealed;

	for ( worker in known - wanted )
		{
		local gone = lanes[worker];
		gone$worker = "";

		if ( |gone$marks| > 0 )
			seal(gone);

		orphans += gone$unanswered;
		delete lanes[worker];
		write_flagged_drafts();
		}

	for ( worker in wanted - known )
		lanes[worker] = Lane($worker=worker);

	worker_names = vector();

	for ( _, seat in seats )
		{
		worker_names += seat$worker;
		lanes[seat$worker]$sees_spool = seat$sees_spool;
		}

	assign_slots(seats);
	lead_lane = lanes[lead];
	lead_lane$unanswered += orphans;
	send(lead_lane);

	# The lead waits for word from each worker that there now is.
	if ( clock == end_of_time && lead != "" )
		seal_all();
	}

function take_roster(r: Roster)
	{
	if ( r$run < hub_run || ( r$run == hub_run && r$serial <= roster_serial ) )
		return;

	hub_run = r$run;
	roster_serial = r$serial;
	hubs_session_threshold = r$session_threshold;
	hubs_window_threshold = r$window_threshold;
	seat_workers(r$seats, r$lead);
	}

function is_on_hubs_machine(): bool
	{
	local own = Cluster::nodes[Cluster::node]$ip;

	for ( _, node in Cluster::nodes )
		if ( node$node_type == Cluster::MANAGER )
			return node$ip == own || ( node$ip in 127.0.0.0/8 && own in 127.0.0.0/8 );

	return F;
	}

function give_up_unless_spool_is_here()
	{
	if ( is_on_hubs_machine() )
		return;

	local remedy = "Give Broker certificates, or ZeroMQ CURVE keys";

	if ( cluster_authenticates() )
		remedy = "Close the manager's other WebSocket port, under zeekctl with UseWebSocket=0";

	given_up = T;
	alarm(Worker_Down, fmt("nothing is exported from this machine, as anyone can join the cluster's bus and would read the payload. %s. If the bus is safe by other means, redef ZeekML::allow_cleartext=T.",
	    remedy), Cluster::node);
	}

event roster(text: string, signature: string)
	{
	if ( ! is_sensor || is_hub )
		return;

	local parsed = from_json(text, Roster);

	if ( ! parsed$valid )
		return;

	local r = parsed$v as Roster;

	# The hub leaves the secret out once a stranger has joined.
	if ( ! bus_is_open && r$secret == "" )
		{
		bus_is_open = T;
		give_up_unless_spool_is_here();
		}

	if ( ! bus_is_open )
		secret = r$secret;

	if ( is_signed("roster", text, signature) )
		take_roster(r);

	# On a closed bus, the spool serves only for Zeek's last batches.
	if ( loading_from == ""
	    && ( bus_is_open ? ! is_signed("roster", text, signature) : r$credentials != credentials_tried ) )
		{
		credentials_tried = r$credentials;
		unproven_text = text;
		unproven_signature = signature;
		load_secret(r$credentials);
		}
	}

hook secret_loaded(folder: string, found_secret: string, found_spool: string)
	{
	if ( is_hub
	    || found_secret == ""
	    || sign_with(found_secret, "roster", unproven_text) != unproven_signature )
		return;

	# A hub that has restarted has a fresh spool, and what was in the old one is gone.
	if ( spool != found_spool )
		for ( _, lane in lanes )
			for ( _, sealed in lane$unanswered )
				sealed$header$spooled = "";

	secret = found_secret;
	spool = found_spool;
	take_roster(from_json(unproven_text, Roster)$v as Roster);
	}

event zeek_init()
	{
	if ( is_sensor && ! is_hub && ! is_checking && bus_is_open )
		give_up_unless_spool_is_here();
	}
