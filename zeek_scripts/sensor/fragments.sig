# A reassembled IPv4 datagram keeps the header of one of its fragments. In IPv6 only its
# length can tell: it does not fit the smallest MTU.

signature zeekml-fragmented-ipv4 {
    ip-proto == udp
    header ip[6:2] & 0x3fff != 0
    payload /.+/
    event ZeekML::fragmented_datagram
}

signature zeekml-fragmented-ipv6 {
    ip-proto == udp
    header ip6[4:2] > 1240
    payload /.+/
    event ZeekML::fragmented_datagram
}
