##! Lets workers attach at a cluster's proxies, so that no batch passes through the manager.
##!
##! A proxy learns the hub's key from the roster, as a sensor does. It then listens and starts its
##! workers as the hub would, and tells the hub every second which of them are attached.

@load ./farewell

module ZeekML;

type Attachments: record {
	node: string;
	## The proxy's run and a serial number, which keep an old list from being played again.
	order: string;
	hub_run: string;
	workers: vector of string;
	is_on_hubs_machine: bool;
};

# Proxy to hub.
global attachments: event(text: string, signature: string);

# On the hub: the latest from each proxy.
global attachments_at: table[string] of Attachments;

event attachments(text: string, signature: string)
	{
	if ( ! is_hub || ! is_signed("attachments", text, signature) )
		return;

	local now = from_json(text, Attachments)$v as Attachments;
	local before: vector of string = now$node in attachments_at ?
	    attachments_at[now$node]$workers : vector();

	if ( now$hub_run != own_run
	    || ( now$node in attachments_at && now$order <= attachments_at[now$node]$order ) )
		return;

	attachments_at[now$node] = now;

	for ( name in ( before as set[string] ) - ( now$workers as set[string] ) )
		forget_worker(name);

	for ( name in ( now$workers as set[string] ) - ( before as set[string] ) )
		expect_worker(name, now$is_on_hubs_machine);
	}

global attachments_sent = 0;

# A roster that waits for the key that it was signed with.
global awaited_roster = "";
global awaited_signature = "";
global refusal_told = F;

event tell_attachments()
	{
	if ( is_remote_event() || zeek_is_terminating() )
		return;

	schedule 1sec { tell_attachments() };

	if ( hub_run == "" || is_tampered_with() )
		return;

	local text = to_json(Attachments($node=Cluster::node, $order=fmt("%s %012d",
	    own_run, ++attachments_sent), $hub_run=hub_run,
	    $workers=table_values(attached) as vector of string,
	    $is_on_hubs_machine=is_on_hubs_machine()));

	Cluster::publish(hub_topic, attachments, text, sign("attachments", text));
	}

function refuse(why: string)
	{
	if ( ! refusal_told )
		alarm(Worker_Down, fmt("no workers start at %s, as %s", Cluster::node, why),
		    Cluster::node);

	refusal_told = T;
	}

# The hub sends one at least every second.
event roster(text: string, signature: string)
	{
	if ( ! is_proxy_with_workers() )
		return;

	local parsed = from_json(text, Roster);

	if ( ! parsed$valid )
		return;

	if ( is_signed("roster", text, signature) )
		hub_run = ( parsed$v as Roster )$run;
	else if ( bus_is_open && ! is_on_hubs_machine() )
		refuse("anyone can join the cluster's bus, so payload stays on the manager's machine. Close the bus.");
	else if ( loading_from == "" )
		{
		awaited_roster = text;
		awaited_signature = signature;
		load_secret(( parsed$v as Roster )$credentials);
		}
	}

hook secret_loaded(folder: string, found_secret: string, found_spool: string)
	{
	if ( ! is_proxy_with_workers() || ( secret != "" && found_secret == secret ) )
		return;

	if ( found_secret == ""
	    || sign_with(found_secret, "roster", awaited_roster) != awaited_signature )
		{
		if ( secret == "" && ! is_on_hubs_machine() )
			refuse("it lacks the manager's key. Set ZeekML::credentials, and copy that folder to the same place on this machine.");

		return;
		}

	# The manager has restarted with a fresh key, and the old port only takes the old one.
	for ( _, name in attached )
		say_farewell(name, hub_run);

	attached = table();
	secret = found_secret;
	spool = found_spool;
	credentials_in_use = folder;
	listening_on = 0/tcp;
	event launch();
	}

event zeek_init()
	{
	if ( ! is_proxy_with_workers() )
		return;

	Cluster::subscribe(roster_topic);
	schedule 1sec { tell_attachments() };
	}
