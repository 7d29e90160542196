module bench

go 1.22

require duewheel v0.0.0

replace duewheel => ../../../sdks/go
