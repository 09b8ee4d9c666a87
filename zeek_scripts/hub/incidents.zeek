##! On the hub: logs the incidents and raises the notices that the leading worker has decided on.

@load ../logs
@load ../messages

module ZeekML;

redef record Notice::Info += {
	## Zeek would fill in ``dst`` from ``id``, which may be a resolver or a proxy.
	zeekml_without_dst: bool &optional;
};

# By key. The lead caps their number.
global open_incidents: table[string] of Checkpoint &ordered;

function saved_incidents(): vector of string
	{
	local saved: vector of string;

	for ( _, checkpoint in open_incidents )
		saved += checkpoint$saved;

	return saved;
	}

function log_incident(text: string)
	{
	Log::write(INCIDENT_LOG, from_json(text, IncidentInfo)$v as IncidentInfo);
	}

function raise(text: string)
	{
	local n = from_json(text, Notice::Info)$v as Notice::Info;

	n$identifier = n?$src ? cat(n$src) : n?$dst ? cat(n$dst) : "";
	n$zeekml_without_dst = ! n?$dst;

	# Anyone on the bus can have Zeek suppress a notice whose identifier they know.
	if ( bus_is_open )
		n$identifier = sign("notice", n$identifier);

@ifdef ( CommunityID::Notice::enabled )
	if ( CommunityID::Notice::enabled && n?$id )
		n$community_id = community_id_v1(n$id, CommunityID::seed,
		    CommunityID::do_base64);
@endif

	NOTICE(n);
	}

hook Notice::policy(n: Notice::Info) &priority=100
	{
	if ( n?$zeekml_without_dst && n$zeekml_without_dst )
		delete n$dst;
	}

function conclude(conclusions_text: string)
	{
	local c = from_json(conclusions_text, Conclusions)$v as Conclusions;

	for ( _, text in c$incidents )
		log_incident(text);

	for ( _, text in c$notices )
		raise(text);

	for ( _, key in c$closed )
		delete open_incidents[key];

	for ( _, checkpoint in c$checkpoints )
		open_incidents[checkpoint$key] = checkpoint;
	}

function conclusions_purpose(run: string, sensor: string, serial: count): string
	{
	return fmt("conclusions %s %s %d", run, sensor, serial);
	}

global latest_conclusions: table[string] of count &default=0;

event conclusions(text: string, signature: string, sensor: string,
    serial: count)
	{
	if ( ! is_hub
	    || serial <= latest_conclusions[sensor]
	    || ! is_signed(conclusions_purpose(own_run, sensor, serial), text, signature) )
		return;

	latest_conclusions[sensor] = serial;
	conclude(text);
	}

event zeek_done()
	{
	for ( _, checkpoint in open_incidents )
		log_incident(checkpoint$closing);
	}
