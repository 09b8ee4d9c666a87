# A reassembled datagram keeps the header of one of its fragments, so these match only those.

signature zeekml-fragmented-ipv4 {
    ip-proto == udp
    header ip[6:2] & 0x3fff != 0
    payload /.+/
    event ZeekML::fragmented_datagram
}

signature zeekml-fragmented-ipv6 {
    ip-proto == udp
    header ip6[6:1] == 44
    payload /.+/
    event ZeekML::fragmented_datagram
}
