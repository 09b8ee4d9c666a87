@load ./main
@load ./logs
@load ./bus
@load ./messages
@load ./sensor
@load ./hub
