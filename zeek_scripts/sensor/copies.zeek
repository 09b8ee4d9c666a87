##! Notices when a mirror port delivers packets more than once, so that room can be made for the
##! true ones. zeekml/sensors/copies.py drops the copies.
##!
##! These use ``strstr``, as the operator ``in`` stops at a zero byte.

@load ./state

module ZeekML;

const max_copies = 8;

# As in zeekml/sensors/copies.py.
const copy_wait = 50msecs - leeway;

# A copy holds this too, whatever its link header, padding and TTL. It is the cheaper of the two tests.
function ending_of(frame: string): string
	{
	return frame[-22 : -6];
	}

# Packets that are filled with the same bytes end alike too. But they differ between their
# addresses and their transport checksum.
function has_header_of(c: connection, other: string, frame: string): bool
	{
	local id = c$id;
	local hosts = hexstr_to_bytestring(fmt("%x%x", id$orig_h, id$resp_h));
	local at = strstr(frame, hosts);

	if ( at == 0 )
		at = strstr(frame, hexstr_to_bytestring(fmt("%x%x", id$resp_h, id$orig_h)));

	return at == 0
	    || strstr(other, sub_bytes(frame, at, |hosts| + ( id$proto == 6 ? 18 : 8 ))) > 0;
	}

# Whether the first packets have copies among them.
function has_copies(c: connection, report: Report): bool
	{
	if ( report?$has_copies )
		return report$has_copies;

	local frames = report$frames;

	for ( n, frame in frames[:3] )
		{
		local ending = ending_of(frame);
		local limit = report$times[n] + copy_wait;

		for ( m, other in frames[n + 1 : n + 1 + max_copies] )
			if ( report$times[n + 1 + m] < limit
			    && strstr(other, ending) > 0
			    && has_header_of(c, other, frame) )
				{
				report$has_copies = T;
				return T;
				}
		}

	if ( |frames| > 3 )
		report$has_copies = F;

	return F;
	}
