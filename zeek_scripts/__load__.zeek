@load ./main
@load ./logs
@load ./bus
@load ./strangers
@load ./messages
@load ./sensor
@load ./hub
