// Package protocol holds what travels between harnessd and its clients: the
// params and result of each method, the events, and the one vocabulary of errors.
// docs/PROTOCOL.md is its manual, and docs/protocol.schema.json is made from it.
//
// A pointer field with no omitempty is always on the wire, and null when unknown.
package protocol
