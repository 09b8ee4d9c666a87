@load ./main
@load ./logs
@load ./messages
@load ./sensor
@load ./hub
