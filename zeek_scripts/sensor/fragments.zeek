##! Of a fragmented datagram, the current packet is only the last fragment. For the first
##! UDP datagram of each direction, a signature brings the whole payload, at no cost to
##! other traffic, and the collected frame is replaced by one made from it.

@load ./collect
@load-sigs ./fragments.sig

module ZeekML;

export {
	## Raised by the signatures, which can only name exported events.
	global fragmented_datagram: event(state: signature_state, data: string);
}

event replace_last_frame(c: connection, is_orig: bool, data: string)
	{
	local last = c$orig$num_pkts + c$resp$num_pkts - 1;

	if ( ! c?$zeekml || |c$zeekml$frames| != last + 1 )
		return;

	local id = c$id;
	local hosts = is_orig ? fmt("%x%x", id$orig_h, id$resp_h) : fmt("%x%x",
	    id$resp_h, id$orig_h);
	local ports = is_orig ? fmt("%04x%04x", port_to_count(id$orig_p),
	    port_to_count(id$resp_p)) : fmt("%04x%04x", port_to_count(
	    id$resp_p), port_to_count(id$orig_p));
	local ip = is_v4_addr(id$orig_h) ? fmt("4500%04x0000000040110000", 28 + |data|) :
	    fmt("60000000%04x1140", 8 + |data|);
	local header = hexstr_to_bytestring(fmt("%s%s%s%04x0000", ip, hosts, ports, 8 +
	    |data|));

	c$zeekml$frames[last] = header + data[:opening_bytes];
	}

event fragmented_datagram(state: signature_state, data: string)
	{
	# Queued, so that it follows the collection of this packet.
	event replace_last_frame(state$conn, state$is_orig, data);
	}
