package guests

import "syscall"

func OwnSession() *syscall.SysProcAttr { return nil }
