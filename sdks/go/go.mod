module duewheel

go 1.22
