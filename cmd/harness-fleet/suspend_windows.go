package main

import "log/slog"

// refuseSuspension has nothing to do, since a console does not suspend a program.
func refuseSuspension(*slog.Logger) {}
