//go:build unix

// Command idle says that it has started, and waits for the end of its input. No Go program, and so no keeper, can be smaller.
package main

import "syscall"

func main() {
	_, _ = syscall.Write(1, []byte("{}\n"))
	_, _ = syscall.Read(0, make([]byte, 1))
}
